"""Times general grammars beside other engines."""
