package gateway

import (
	"fmt"
	"net/url"
	"path"
	"slices"
	"strings"
)

// A routeList holds paths. One that ends in * stands for all that begin as it does.
type routeList []string

func newRouteList(routes []string) (routeList, error) {
	for _, route := range routes {
		start := strings.TrimSuffix(route, "*")
		if !strings.HasPrefix(start, "/") || strings.ContainsAny(start, "*?#% ") {
			return nil, fmt.Errorf("the unchecked route %q is not a path such as /invocations or /v1/files/*", route)
		}
	}
	return slices.Clone(routes), nil
}

// has does not count a slash at the end of a path.
func (l routeList) has(route string) bool {
	return slices.ContainsFunc(l, func(listed string) bool {
		if start, isOpen := strings.CutSuffix(listed, "*"); isOpen {
			return strings.HasPrefix(route, start)
		}
		return path.Clean(route) == path.Clean(listed)
	})
}

// isPlain reports whether a path has no step that leads back, even once it is unescaped.
func isPlain(u *url.URL) bool { return !strings.Contains(u.Path, "..") }
