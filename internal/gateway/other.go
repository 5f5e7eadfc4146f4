package gateway

import (
	"errors"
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

// inertPaths take tools and schemas, and generate nothing: they count a prompt's tokens, or return them.
var inertPaths = []string{
	"/tokenize", "/v1/messages/count_tokens", "/v1/responses/input_tokens",
	"/v1/chat/completions/render", "/v1/completions/render", "/v1/messages/render", "/v1/responses/render",
}

// serveOther proxies a request to a route that is not among the apis.
func (x *exchange) serveOther() error {
	x.mode = passes.PassThroughMode
	prepare := x.refuseUnchecked
	// The backend gets the path as it is spelled, so only the plain spelling can be known to lead to a route.
	if route := x.r.URL.EscapedPath(); isPlain(x.r.URL) && x.unchecked.has(route) {
		prepare = x.passUnchecked
	}
	if err := prepare(); err != nil {
		return err
	}
	x.proxy(nil)
	return nil
}

// refuseUnchecked refuses a request that has tools or a schema, or could hide them. It judges the body, and not the
// path, since each engine has its own routes and its own ways to spell them.
func (x *exchange) refuseUnchecked() error {
	if upgrade := x.r.Header.Get("Upgrade"); upgrade != "" && upgrade != "h2c" {
		return neutral.CannotCheck("", "the gateway cannot check an upgraded connection")
	}
	x.r.Header.Del("Upgrade") // h2c is only an offer
	if x.r.Method == http.MethodPost && guard.Fold(path.Base(path.Clean(x.r.URL.Path))) == "batches" {
		return neutral.CannotCheck("", "the gateway cannot check a batch")
	}
	if x.isCompressed() {
		e := neutral.CannotCheck("", "the gateway cannot check a compressed request")
		e.Status = http.StatusUnsupportedMediaType
		return e
	}
	if isUpload, boundary := x.openUpload(); isUpload {
		return x.searchForm(boundary)
	}

	text, err := x.readBody()
	if err != nil {
		return err
	}
	x.replaceBody(text)
	if slices.Contains(inertPaths, x.r.URL.EscapedPath()) {
		return nil
	}
	at, err := guard.FindConstraintInLines(text)
	if err != nil {
		return neutral.CannotCheck("", "the gateway cannot check a body that is not JSON, a multipart form or a file (%v)", err)
	}
	if at == "" {
		return nil
	}
	routes := strings.Join(slices.Sorted(maps.Keys(apis)), ", ")
	return neutral.CannotCheck(at, "the gateway cannot check %s here, as it does for a POST to %s", at, routes)
}

// passUnchecked is for a route that the operator has listed. It refuses a budget beside tools, and keeps a guided
// field from being ignored.
func (x *exchange) passUnchecked() error {
	if isUpload, _ := x.openUpload(); isUpload || x.isCompressed() {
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

// passIfListed takes the error of a request to one of the apis. If only the backend's own route could serve the request,
// and the operator has listed that, it goes there as it is.
func (x *exchange) passIfListed(body string, err error) error {
	route := path.Clean(x.r.URL.Path)
	refused, is := errors.AsType[*neutral.Error](err)
	switch {
	case !is || refused.Code != neutral.CodeCannotCheck || !x.unchecked.has(route):
		return err
	case x.passes.Policy.Guards():
		return neutral.Forbid(refused.At, "the gateway cannot check %s, so the whole request would get round the policy", refused.At)
	case guard.HasOptions(body):
		const message = "the gateway cannot check %s, so the request can have no %s member"
		return neutral.Refuse(refused.At, message, refused.At, neutral.OwnKey)
	}
	if err := guard.CheckBudget(body); err != nil {
		return err
	}
	restated, err := chat.RestateGuided(body, x.admitValues)
	if err != nil {
		return err
	}
	x.mode = passes.PassThroughMode
	x.relay(&neutral.Relay{Path: route, Body: restated, MayCall: true})
	return nil
}
