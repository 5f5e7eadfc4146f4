package gateway

import (
	"maps"
	"net/http"
	"path"
	"slices"
	"strings"

	"logitgate/internal/gateway/chat"
	"logitgate/internal/gateway/guard"
	"logitgate/internal/gateway/neutral"
	"logitgate/internal/gateway/passes"
)

// countingPaths take tools, and generate nothing.
var countingPaths = []string{"/tokenize", "/v1/messages/count_tokens", "/v1/responses/input_tokens"}

// serveOther proxies a request to a route that is not among the apis.
func (x *exchange) serveOther() error {
	x.mode = passes.PassThroughMode
	check := x.checkUnderPolicy
	if !x.passes.Policy.Guards() {
		check = x.checkWithoutPolicy
	}
	if err := check(); err != nil {
		return err
	}
	x.proxy(nil)
	return nil
}

// checkUnderPolicy refuses what would get round the policy. It judges the body, and not the path, since each engine has
// its own routes and its own ways to spell them.
func (x *exchange) checkUnderPolicy() error {
	if upgrade := x.r.Header.Get("Upgrade"); upgrade != "" && upgrade != "h2c" {
		return neutral.Forbid("", "a policy is loaded, and its rules cannot be checked over an upgraded connection")
	}
	x.r.Header.Del("Upgrade") // h2c is only an offer
	if x.r.Method == http.MethodPost && guard.Fold(path.Base(path.Clean(x.r.URL.Path))) == "batches" {
		return neutral.Forbid("", "a policy is loaded, and its rules cannot be checked in a batch")
	}
	text, err := x.readBody()
	if err != nil {
		return err
	}
	x.replaceBody(text)

	// An engine may read JSON whatever the content type says, but no JSON starts as a form does.
	isForm := x.isMultipart() && strings.HasPrefix(strings.TrimLeft(text, "\r\n"), "--")
	isEmpty := strings.TrimLeft(text, " \t\r\n") == ""
	if isEmpty || isForm || slices.Contains(countingPaths, x.r.URL.EscapedPath()) {
		return nil
	}
	at, err := guard.FindConstraint(text)
	if err != nil {
		return neutral.Forbid("", "a policy is loaded, so a body must be JSON or a multipart form: %v", err)
	}
	if at == "" {
		return nil
	}
	routes := strings.Join(slices.Sorted(maps.Keys(apis)), " or ")
	return neutral.Forbid(at, "a policy is loaded, so tools and schemas are taken only by POST %s; this request has %s", routes, at)
}

// checkWithoutPolicy refuses a budget beside tools, and keeps a guided field from being ignored.
func (x *exchange) checkWithoutPolicy() error {
	if x.isMultipart() || x.isCompressed() {
		x.r.Body = http.MaxBytesReader(x.w, x.r.Body, x.maxBody)
		return nil
	}
	text, err := x.readBody()
	if err != nil {
		return err
	}
	if err := guard.CheckBudget(text); err != nil {
		return err
	}
	restated, err := chat.RestateGuided(text, x.admitValues)
	x.replaceBody(restated)
	return err
}

func (x *exchange) isMultipart() bool {
	return strings.HasPrefix(guard.Fold(x.r.Header.Get("Content-Type")), "multipart/")
}
