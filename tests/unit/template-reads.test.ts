import { expect, test } from "bun:test";
import { variableCallsIn } from "../../lib/kinds/job/template-reads.ts";

const SETTING = { leftDelimiter: "{{", rightDelimiter: "}}", env: { NOMAD_JOB_ID: "web" } };

/** Each call as "HOW PATH", with a * where the rest of the path is unknown. */
function callsIn(template: string, setting = SETTING) {
  return variableCallsIn(template, setting).map(({ how, target, isWhole }) => `${how} ${target}${isWhole ? "" : "*"}`);
}

test.each([
  ['{{- with nomadVar "a/b" -}}{{ .x }}{{ end }}', ["value a/b"]],
  ["{{ (nomadVar `a/b@prod`).x }}", ["value a/b@prod"]],
  ['{{ "a/b" | nomadVar | toJSON }}', ["value a/b"]],
  ['{{ with "a/b" }}{{ nomadVar . }}{{ else }}{{ nomadVar . }}{{ end }}', ["value a/b", "value *"]],
  ['{{ $p:="a/b" }}{{ if true }}{{ $p := "c" }}{{ end }}{{ nomadVar $p }}', ["value a/b"]],
  ['{{ $p := "a/b" }}{{ if true }}{{ $p = "a/c" }}{{ end }}{{ nomadVar $p }}', ["value a/*"]],
  ['{{ nomadVar (printf "a/%s/%v" (env "NOMAD_JOB_ID") "db") }}', ["value a/web/db"]],
  ['{{ nomadVar (print "a/" (env "TIER") "/db") }}', ["value a/*"]],
  ['{{ nomadVar (printf "a/%03d" 1) }}', ["value a/*"]],
  ['{{ nomadVar ("A/b" | toLower) }}', ["value *"]],
  ['{{ nomadVar (nomadVar "a").next }}', ["value a", "value *"]],
  ['{{ if and true (nomadVarExists "a") }}{{ else if nomadVarExists "b" }}{{ end }}', ["exists a", "exists b"]],
  ['{{ range nomadVarList "a" }}{{ nomadVar .Path }}{{ end }}{{ nomadVar .Path }}', ["list a", "value *"]],
  ["{{ range $i, $v := nomadVarListSafe }}{{ nomadVar $v.Path }}{{ end }}", ["list "]],
  ['{{ range $p := split "," "a,b" }}{{ nomadVar $p }}{{ end }}', ["value *"]],
  ['{{ define "t" }}{{ nomadVar . }}{{ end }}{{ template "t" (nomadVar "a") }}', ["value *", "value a"]],
  ['{{ print "}}" (nomadVar "a") }}', ["value a"]],
  ['nomadVar "a" {{/* nomadVar "b" }} it\'s */}} {{ "nomadVar" }} {{ nomadVar "c"', []],
])("%s", (template, calls) => {
  expect(callsIn(template)).toEqual(calls);
});

test("a template may have delimiters of its own", () => {
  const setting = { ...SETTING, leftDelimiter: "[[", rightDelimiter: "]]" };
  expect(callsIn('{{ nomadVar "a" }} [[ nomadVar "b" ]]', setting)).toEqual(["value b"]);
});
