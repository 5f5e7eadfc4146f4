package explain

import (
	_ "embed"
	"fmt"
	"html/template"
	"io"

	pb "logitgate/proto/logitgate/v1"
)

//go:embed page.html
var pageSource string

var page = template.Must(template.New("page").Funcs(template.FuncMap{
	"number": func(s share) string { return fmt.Sprintf("%.3f", min(s, 1)) },
}).Parse(pageSource))

// WritePage writes receipts as one HTML page, which has no script and loads nothing.
func WritePage(w io.Writer, receipts []*pb.Receipt) error {
	views, err := newViews(receipts)
	if err != nil {
		return err
	}
	return page.Execute(w, views)
}
