package layout

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"testing"
)

func TestOneEffectToAStatement(t *testing.T) {
	for _, files := range sources(t) {
		for _, file := range files {
			if ast.IsGenerated(file) {
				continue
			}
			for node := range ast.Preorder(file) {
				checkStyle(t, node)
			}
		}
	}
}

func checkStyle(t *testing.T, node ast.Node) {
	report := func(at ast.Node, problem string) { t.Errorf("%s: %s", positions.Position(at.Pos()), problem) }
	var statements []ast.Stmt
	switch node := node.(type) {
	case *ast.IfStmt:
		if hasEffect(node.Init) {
			report(node, "an effect hides in the header of an if; give it a line of its own")
		}
		if node.Else != nil && leaves(node.Body) {
			report(node.Else, "an else follows a block that leaves; drop it")
		}
	case *ast.SwitchStmt:
		if hasEffect(node.Init) {
			report(node, "an effect hides in the header of a switch; give it a line of its own")
		}
	case *ast.BlockStmt:
		statements = node.List
	case *ast.CaseClause:
		statements = node.Body
	case *ast.CommClause:
		statements = node.Body
	}
	for _, statement := range statements {
		if isCrowded(statement) {
			report(statement, "one statement assigns several values; split it")
		}
	}
}

// hasEffect reports whether the first part of a header does more than declare variables.
func hasEffect(header ast.Stmt) bool {
	assignment, ok := header.(*ast.AssignStmt)
	return header != nil && (!ok || assignment.Tok != token.DEFINE)
}

func leaves(block *ast.BlockStmt) bool {
	if len(block.List) == 0 {
		return false
	}
	switch block.List[len(block.List)-1].(type) {
	case *ast.ReturnStmt, *ast.BranchStmt:
		return true
	}
	return false
}

// isCrowded reports whether a statement assigns several values. It lets pass a declaration of two variables,
// and an exchange, in which a value is what a target held.
func isCrowded(statement ast.Stmt) bool {
	a, ok := statement.(*ast.AssignStmt)
	if !ok || len(a.Rhs) == 1 || len(a.Rhs) == 2 && a.Tok == token.DEFINE {
		return false
	}
	return !exchanges(a)
}

func exchanges(a *ast.AssignStmt) bool {
	return slices.ContainsFunc(a.Rhs, func(value ast.Expr) bool {
		return slices.ContainsFunc(a.Lhs, func(target ast.Expr) bool { return types.ExprString(target) == types.ExprString(value) })
	})
}
