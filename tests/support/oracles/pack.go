// Renders a pack with Go's own text/template, Sprig and HCL. It knows nothing of dependencies.
// Usage: pack DIR [VAR_FILE]. It writes each job template's output by its file name, or null where one fails.
package main

import (
	"encoding/json"
	"fmt"
	"log"
	"math/big"
	"os"
	"path/filepath"
	"strings"
	"text/template"

	"github.com/Masterminds/sprig"
	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/ext/typeexpr"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
)

type dict = map[string]interface{}

// context is the dot of a pack's templates. It is a map, so a field that it lacks is no error.
type context map[string]interface{}

func (dot context) variables() dict { return dot["_variables"].(dict) }
func (dot context) metadata() dict  { return dot["_metadata"].(dict) }

func parse(path string) *hclsyntax.Body {
	text, err := os.ReadFile(path)
	if err != nil {
		log.Fatal(err)
	}
	file, faults := hclsyntax.ParseConfig(text, path, hcl.InitialPos)
	if faults.HasErrors() {
		log.Fatal(faults)
	}
	return file.Body.(*hclsyntax.Body)
}

func constant(attribute *hclsyntax.Attribute) cty.Value {
	value, faults := attribute.Expr.Value(nil)
	if faults.HasErrors() {
		log.Fatal(faults)
	}
	return value
}

func isMapping(t cty.Type) bool { return t.IsMapType() || t.IsObjectType() }

func holdsMappings(t cty.Type) bool {
	if !t.IsTupleType() {
		return isMapping(t.ElementType())
	}
	for _, element := range t.TupleElementTypes() {
		if !isMapping(element) {
			return false
		}
	}
	return t.Length() > 0
}

func native(value cty.Value) interface{} {
	switch t := value.Type(); {
	case value.IsNull():
		return nil
	case t == cty.String:
		return value.AsString()
	case t == cty.Bool:
		return value.True()
	case t == cty.Number:
		if whole, accuracy := value.AsBigFloat().Int64(); accuracy == big.Exact {
			return int(whole)
		}
		fraction, _ := value.AsBigFloat().Float64()
		return fraction
	case isMapping(t):
		members := dict{}
		for key, member := range value.AsValueMap() {
			members[key] = native(member)
		}
		return members
	case holdsMappings(t):
		items := []dict{}
		for _, item := range value.AsValueSlice() {
			items = append(items, native(item).(dict))
		}
		return items
	}
	items := []interface{}{}
	for _, item := range value.AsValueSlice() {
		items = append(items, native(item))
	}
	return items
}

func readContext(dir string, given hclsyntax.Attributes) context {
	dot := context{"_variables": dict{}, "_metadata": dict{}}
	for _, block := range parse(filepath.Join(dir, "metadata.hcl")).Blocks {
		settings := dict{"path": dir}
		for name, attribute := range block.Body.Attributes {
			settings[name] = native(constant(attribute))
		}
		dot.metadata()[block.Type] = settings
	}
	for _, block := range parse(filepath.Join(dir, "variables.hcl")).Blocks {
		name, value := block.Labels[0], cty.NullVal(cty.DynamicPseudoType)
		if initial, ok := block.Body.Attributes["default"]; ok {
			value = constant(initial)
		}
		if declared, ok := block.Body.Attributes["type"]; ok {
			t, _ := typeexpr.TypeConstraint(declared.Expr)
			if converted, err := convert.Convert(value, t); err == nil {
				value = converted
			}
		}
		if set, ok := given[name]; ok {
			value = constant(set)
		}
		dot.variables()[name] = native(value)
	}
	return dot
}

func lookUp(path string, within dict) interface{} {
	var found interface{} = within
	for _, key := range strings.Split(path, ".") {
		members, _ := found.(dict)
		member, ok := members[key]
		if !ok {
			return ""
		}
		found = member
	}
	return found
}

var functions = template.FuncMap{
	"var":  func(path string, dot context) interface{} { return lookUp(path, dot.variables()) },
	"vars": func(dot context) dict { return dot.variables() },
	"meta": func(path string, dot context) interface{} { return lookUp(path, dot.metadata()) },
	"fileContents": func(path string) (string, error) {
		text, err := os.ReadFile(path)
		return string(text), err
	},
	"toStringList": func(value interface{}) string {
		items, isList := value.([]interface{})
		if !isList {
			items = []interface{}{value}
		}
		quoted := make([]string, len(items))
		for i, item := range items {
			quoted[i] = fmt.Sprintf("%q", item)
		}
		return "[" + strings.Join(quoted, ", ") + "]"
	},
}

func main() {
	dir := os.Args[1]
	var given hclsyntax.Attributes
	if len(os.Args) > 2 {
		given = parse(os.Args[2]).Attributes
	}
	all := template.New("pack").Delims("[[", "]]").Option("missingkey=zero").Funcs(sprig.TxtFuncMap()).Funcs(functions)
	helpers, _ := filepath.Glob(filepath.Join(dir, "templates", "_*"))
	jobs, _ := filepath.Glob(filepath.Join(dir, "templates", "[^_]*.nomad.tpl"))
	template.Must(all.ParseFiles(append(helpers, jobs...)...))

	outputs := map[string]*[]byte{}
	for _, path := range jobs {
		name := filepath.Base(path)
		var output strings.Builder
		outputs[name] = nil
		if all.ExecuteTemplate(&output, name, readContext(dir, given)) == nil {
			bytes := []byte(strings.ReplaceAll(output.String(), "<no value>", ""))
			outputs[name] = &bytes
		}
	}
	if err := json.NewEncoder(os.Stdout).Encode(outputs); err != nil {
		log.Fatal(err)
	}
}
