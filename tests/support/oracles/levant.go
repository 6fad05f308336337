// Renders templates with Go's own text/template and Sprig, set up as Levant sets them up.
// It reads {"variables": YAML, "templates": [...]} and writes each template's output, or null where one fails.
package main

import (
	"encoding/json"
	"log"
	"os"
	"strings"
	"text/template"

	"github.com/Masterminds/sprig"
	"gopkg.in/yaml.v2"
)

type request struct {
	Variables string
	Templates []string
}

func render(text, variables string) *[]byte {
	// A template can change a map, so each gets its own.
	dot := map[string]interface{}{}
	if err := yaml.Unmarshal([]byte(variables), &dot); err != nil {
		log.Fatal(err)
	}
	parsed, err := template.New("job").Delims("[[", "]]").Option("missingkey=zero").Funcs(sprig.TxtFuncMap()).Parse(text)
	if err != nil {
		return nil
	}
	var output strings.Builder
	if parsed.Execute(&output, dot) != nil {
		return nil
	}
	// Bytes go out as base64, since a template can cut a character in two.
	bytes := []byte(output.String())
	return &bytes
}

func main() {
	var given request
	if err := json.NewDecoder(os.Stdin).Decode(&given); err != nil {
		log.Fatal(err)
	}
	outputs := make([]*[]byte, len(given.Templates))
	for i, text := range given.Templates {
		outputs[i] = render(text, given.Variables)
	}
	if err := json.NewEncoder(os.Stdout).Encode(outputs); err != nil {
		log.Fatal(err)
	}
}
