// Go templates over a fixed set of variables. Most are well typed, and `any` lets some be wrong on purpose.
import { choices, type Grammar } from "./grammar.ts";

export const GO_VARIABLES = `
name: web-App_v2
empty: ""
spaced: "  two words\\there  "
lines: "one\\ntwo\\n"
accents: "héllo wörld ✓"
markup: "<a href='x'>&\\"\\\\"
digits: "42"
zero: 0
count: 3
negative: -7
big: 9007199254740993
ratio: 1.5
whole: 2.0
tiny: 0.00001234
huge: 1.0e+21
on: yes
off: false
nothing: null
none: []
ports: [80, 443, 8080]
tags: [b, a, "", a]
mixed: [1, two, 3.5, true, null, [x]]
blank: {}
env: {Z: last, a: lower, B: "2", "10": ten, "9": nine}
db: {host: db1, port: 5432, tls: {verify: true}, replicas: [{zone: x}, {zone: z}]}
`;

const calls = (text: string) => choices(text).map((call) => `(${call})`);

export const GO_GRAMMAR: Grammar = {
  text: { leaves: ["", "a", " ", "\n", "  x \n\t", "{{ y }}", "é\n\n"] },
  open: { leaves: ["[[ ", "[[", "[[- ", "[[-\n"] },
  close: { leaves: [" ]]", "]]", " -]]"] },
  body: {
    leaves: [
      "<text>",
      "<text><open><any><close><text>",
      "<open>.<close>",
      "<open>$v<close>",
      "[[/* c */]]",
      " [[- /* c */ -]] ",
    ],
    branches: choices(`
      <body><body>  ;  <text><open><any><close><body>  ;  <open><string> | quote<close>
      <open>if <any><close><body><open>end<close>
      <open>if <any><close><body><open>else if <bool><close><body><open>else<close><body><open>end<close>
      <open>with <any><close><open>.<close><body><open>else<close><body><open>end<close>
      <open>with $w := <any><close><open>$w<close><open>$.count<close><open>end<close>
      <open>range <collection><close><open>.<close><text><open>else<close><body><open>end<close>
      <open>range $k, $e := <collection><close><open>$k<close>=<open>$e<close><body><open>end<close>
      <open>range $e := <list><close><open>if <bool><close>[[ continue ]][[ end ]][[ $v = $e ]][[ if $e ]][[ break ]][[ end ]],[[ end ]][[ $v ]]
      <open>$v = <any><close><body>[[ $v ]]  ;  [[ if true ]]<open>$v := <any><close>[[ $v ]][[ end ]][[ $v ]]
      <open>template "show" <any><close>  ;  <open>template "show"<close>
    `),
  },
  collection: { leaves: ["<list>", "<dict>", "$.env", "$.db", "$.blank", "$.nothing", "$.absent"] },
  any: {
    leaves: ["<string>", "<int>", "<number>", "<bool>", "<list>", "<collection>", "$.db.absent", "$.db.tls.verify"],
    branches: ["<string>", "<string>", "<int>", "<number>", "<bool>", "<list>", "<dict>"].concat(
      calls(`
        default <any> <any>  ;  <any> | default <string>  ;  coalesce <any> <any>  ;  ternary <any> <any> <bool>
        and <any> <any>  ;  or <any> <any> <any>  ;  index <list> <small>  ;  index $.env <key>  ;  index $.db "replicas" 1 "zone"
        first <list>  ;  last <list>  ;  get <dict> <key>  ;  dig "map" "b" <any> <dict>  ;  fromJson <json>  ;  <dict>.b
        upper <any>  ;  len <any>  ;  lt <any> <any>  ;  eq <scalar> <scalar>  ;  index <any> <scalar>
      `),
    ),
  },
  scalar: { leaves: ["<string>", "<int>", "<number>", "<bool>", "$.nothing"] },
  small: { leaves: ["0", "1", "2", "3", "5", "$.count"] },
  key: { leaves: ['"a"', '"b"', '"Z"', '"10"', '"absent"'] },
  json: { leaves: choices('`{"b":[1,2.5,null],"a":1e6}`  ;  `[1000000, 21e20, "x"]`  ;  `"s"`  ;  `{bad`  ;  `12`') },
  pattern: { leaves: choices('"[a-z]+"  ;  "^\\\\s*"  ;  "(o)(.)"  ;  "\\\\d"  ;  "(?i)APP|"  ;  "."  ;  "\\\\b"') },
  verb: {
    leaves: choices(
      "%v  ;  %s  ;  %d  ;  %q  ;  %5v  ;  %-6v|  ;  %05d  ;  %+d  ;  %t  ;  %T  ;  %f  ;  %.2f  ;  %8.3f  ;  %e  ;  %g  ;  %.3s  ;  %c  ;  %o  ;  %%  ;  %v %v",
    ),
  },
  layout: {
    leaves: choices(
      '"2006-01-02"  ;  "Mon Jan _2 15:04:05 MST 2006"  ;  "3:04PM, January 2"  ;  "060102T150405Z07:00"',
    ),
  },
  time: {
    leaves: [
      "0",
      "1700000000",
      '(toDate "2006-01-02" "2024-02-29")',
      '(toDate "2006-01-02" "2024-02-29" | dateModify "-36h30m")',
    ],
  },
  string: {
    leaves: choices(
      '$.name  ;  $.empty  ;  $.spaced  ;  $.lines  ;  $.accents  ;  $.markup  ;  $.digits  ;  "a"  ;  "o"  ;  "-"  ;  "a,b,,c"  ;  "\\t\\u00e9\\x41"  ;  `r\\n`  ;  "/srv/a/../b.tar.gz"  ;  "FirstName"  ;  "http_server"  ;  "1.50"',
    ),
    branches: calls(`
      upper <string>  ;  lower <string>  ;  title <string>  ;  untitle <string>  ;  swapcase <string>  ;  trim <string>
      trimAll <string> <string>  ;  trimPrefix <string> <string>  ;  trimSuffix <string> <string>  ;  initials <string>
      trunc <int> <string>  ;  substr <small> <small> <string>  ;  repeat <small> <string>  ;  abbrev <small> <string>
      indent <small> <string>  ;  <string> | nindent 2  ;  replace <string> <string> <string>  ;  wrap <small> <string>
      snakecase <string>  ;  kebabcase <string>  ;  plural "one" "many" <small>
      quote <any>  ;  quote <any> <any>  ;  squote <any>  ;  cat <any> <any>  ;  toString <any>  ;  join <string> <list>
      print <any> <any> <any>  ;  println <any> <any>  ;  printf "<verb>" <any>  ;  printf "<verb>" <scalar>  ;  printf "<verb> <verb>" <int> <number>
      printf "%x %X %b" <string> <int> <int>  ;  html <string>  ;  js <string>  ;  urlquery <string>  ;  typeOf <any>  ;  kindOf <any>
      toJson <any>  ;  toPrettyJson <any>  ;  toRawJson <any>  ;  mustToJson <any>
      b64enc <string>  ;  b64enc <string> | b64dec  ;  b32enc <string>  ;  sha1sum <string>  ;  sha256sum <string>  ;  adler32sum <string>
      regexFind <pattern> <string>  ;  regexReplaceAll <pattern> <string> "[$1\${2}x]"  ;  regexReplaceAllLiteral <pattern> <string> "$1"  ;  regexQuoteMeta <string>
      base <string>  ;  dir <string>  ;  clean <string>  ;  ext <string>  ;  seq <small> <small>
      date <layout> <time>  ;  dateInZone <layout> <time> "UTC"  ;  duration $.digits  ;  durationRound "90m"
    `),
  },
  int: {
    leaves: choices("0  ;  1  ;  -2  ;  0x1F  ;  'a'  ;  1_000  ;  $.zero  ;  $.count  ;  $.negative  ;  $.db.port"),
    branches: calls("len <string>  ;  len <list>  ;  len <dict>  ;  int <scalar>  ;  atoi <string>  ;  int <number>"),
  },
  number: {
    leaves: choices("<int>  ;  $.big  ;  $.ratio  ;  $.whole  ;  $.tiny  ;  2.50  ;  1e3  ;  -0.5  ;  1234567.0"),
    branches: calls(`
      add <scalar> <number>  ;  add1 <number>  ;  sub <number> <number>  ;  mul <number> <number>  ;  div <number> <number>  ;  mod <number> <int>
      max <number> <number>  ;  min <number> <number>  ;  int64 <scalar>  ;  float64 <scalar>  ;  floor <number>  ;  ceil <number>
      round <number> 1  ;  addf <number> <number>  ;  mulf <number> <number>  ;  subf <number> 0.1  ;  divf <number> 3  ;  maxf <number> <number>
    `),
  },
  bool: {
    leaves: ["true", "false", "$.on", "$.off"],
    branches: calls(`
      not <any>  ;  empty <any>  ;  all <any> <any>  ;  any <any> <any>  ;  eq <string> <string> <string>  ;  ne <int> <int>
      lt <string> <string>  ;  le <int> <int>  ;  gt <number> <number>  ;  ge $.huge 1.5  ;  deepEqual <any> <any>
      contains <string> <string>  ;  hasPrefix <string> <string>  ;  hasSuffix <string> <string>  ;  has <scalar> <list>
      hasKey <dict> <key>  ;  kindIs "string" <any>  ;  typeIs "int" <any>  ;  regexMatch <pattern> <string>  ;  isAbs <string>
      semverCompare <constraint> <version>
    `),
  },
  constraint: {
    leaves: choices(
      '">=1.2.0"  ;  "^1.2"  ;  "~1.2.3"  ;  "1.x || >3"  ;  ">1.0.0-0, <2"  ;  "1.2 - 1.4"  ;  "!=1.2.3"',
    ),
  },
  version: { leaves: choices('"1.2.3"  ;  "v1.3"  ;  "2.0.0"  ;  "1.2.4-beta.1"  ;  "0.9.0+build"  ;  "4"  ;  "x"') },
  list: {
    leaves: ["$.none", "$.ports", "$.tags", "$.mixed", "$.db.replicas", "(list)"],
    branches: calls(`
      list <any> <any>  ;  append <list> <any>  ;  prepend <list> <scalar>  ;  rest <list>  ;  initial <list>  ;  reverse <list>
      compact <list>  ;  uniq <list>  ;  without <list> <scalar>  ;  concat <list> <list>  ;  slice <list> 1  ;  chunk 2 <list>
      sortAlpha <list>  ;  toStrings <list>  ;  splitList <string> <string>  ;  until <small>  ;  untilStep <small> 9 2
      keys <dict> | sortAlpha  ;  pluck <key> <dict> <dict>  ;  regexSplit <pattern> <string> -1  ;  regexFindAll <pattern> <string> <small>
    `),
  },
  // Sprig's versions differ in whether a map overwrites a list or a scalar, so no key holds both.
  dict: {
    leaves: ["(dict)", '(dict "b" 1 "map" (dict "b" "deep") "Z" "")', '(dict "list" $.ports "10" false)'],
    branches: calls(`
      dict <key> <scalar> "list" <list>  ;  dict <key>  ;  set <dict> <key> <scalar>  ;  unset <dict> <key>  ;  pick <dict> <key> <key>
      omit <dict> <key>  ;  merge <dict> <dict>  ;  mergeOverwrite <dict> <dict>  ;  deepCopy <dict>  ;  split "," <string>
    `),
  },
};

export const GO_TEMPLATE = '[[ define "show" ]]<[[ . ]]>[[ end ]][[ $v := 0 ]]<body>';

/** Variables of the same names for a pack, where a declared type converts its default. */
export const PACK_VARIABLES = Object.entries({
  name: ["string", '"web-App_v2"'],
  empty: ["string", '""'],
  spaced: ["any", '"  two words\\there  "'],
  lines: ["string", "<<-EOT\n  one\n    two\n  EOT"],
  accents: ["string", '"héllo wörld ✓"'],
  markup: ["string", '"<a>&\\"$${x}"'],
  digits: ["string", "42"],
  zero: ["number", "0"],
  count: ["number", '"3"'],
  negative: ["number", "-7"],
  big: ["number", "9007199254740993"],
  ratio: ["number", "1.5"],
  whole: ["number", "2.0"],
  tiny: ["number", "0.00001234"],
  huge: ["number", "1.5e21"],
  on: ["bool", '"true"'],
  off: ["bool", "false"],
  nothing: ["string", "null"],
  none: ["list(object({ a = string }))", "[]"],
  ports: ["list(number)", '[80, "443", 8080]'],
  tags: ["set(string)", '["b", "a", "", "a"]'],
  mixed: ["any", '[1, "two", 3.5, true, ["x"]]'],
  blank: ["map(string)", "{}"],
  env: ["map(string)", '{ Z = "last", a = true, B = 2, "10" = "ten", "9" = "nine" }'],
  db: [
    "object({ host = string, port = number, tls = map(bool), replicas = list(map(string)) })",
    '{ host = "db1", port = 5432, dropped = 1, tls = { verify = true }, replicas = [{ zone = "x" }, { zone = "z" }] }',
  ],
})
  .map(([name, [type, initial]]) => `variable "${name}" {\n  type = ${type}\n  default = ${initial}\n}\n`)
  .join("");

/** The same grammar for a pack, which reaches its variables through `var` and cannot print its context. */
export const PACK_GRAMMAR: Grammar = {
  ...GO_GRAMMAR,
  body: { ...GO_GRAMMAR.body, leaves: ["<text>", "<text><open><any><close><text>", "[[ toStringList <list> ]]"] },
};

export function inPackSyntax(template: string): string {
  return template.replace(/\$\.([\w.]+)/g, '(var "$1" $$)');
}
