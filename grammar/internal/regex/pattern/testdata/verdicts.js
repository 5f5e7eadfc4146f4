// Reads [{source, texts}] and writes, for each, null if the pattern is invalid, or else what it makes of each text.
function flagsFor(source) {
  return ["u", ""].find((flags) => {
    try {
      return new RegExp(source, flags);
    } catch {
      return false;
    }
  });
}

// V8 also tries an empty match between the halves of a surrogate pair, which ECMA-262 does not.
const verdicts = JSON.parse(require("fs").readFileSync(0, "utf8")).map(({ source, texts }) => {
  const flags = flagsFor(source);
  if (flags === undefined) return null;
  const search = new RegExp(`^[^]*?(?:${source})`, flags);
  const full = new RegExp(`^(?:${source})$`, flags);
  return { unicode: flags === "u", search: texts.map((t) => search.test(t)), full: texts.map((t) => full.test(t)) };
});
console.log(JSON.stringify(verdicts));
