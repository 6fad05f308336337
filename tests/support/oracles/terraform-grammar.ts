// Terraform templates over a fixed set of variables. Most are well typed, and `any` lets some be wrong on purpose.
import { choices, type Grammar } from "./grammar.ts";

export const TERRAFORM_VARIABLES = `
name = "web-App_v2"
empty = ""
spaced = "  two words\\there  "
lines = "one\\ntwo\\n"
accents = "héllo wörld ✓"
markup = "<a href='x'>&\\"\\\\"
digits = "42"
count = 3
ratio = 1.5
on = true
nothing = null
none = []
ports = [80, 443, 8080]
tags = ["b", "a", "", "a"]
env = { Z = "last", a = "lower", "10" = "ten", "9" = "nine" }
db = { host = "db1", port = 5432, replicas = [{ zone = "x" }, { zone = "z" }] }
`;

export const TERRAFORM_GRAMMAR: Grammar = {
  text: { leaves: ["", "a", " ", "\n", "  x \n\t", "$${kept}", "%%{kept}", "$ % \\n", 'é "q"\n\n'] },
  open: { leaves: ["{", "{ ", "{~ "] },
  close: { leaves: ["}", " }", " ~}"] },
  body: {
    leaves: ["<text>", "<text>$<open><scalar><close><text>", "${jsonencode(<any>)}"],
    branches: choices(`
      <body><body>  ;  <text>$<open><scalar><close><body>  ;  \${jsonencode(<any>)}<body>  ;  \${<any>}
      %<open>if <bool><close><body>%<open>endif<close>
      %<open>if <bool><close><body>%<open>else<close><body>%<open>endif<close>
      %<open>for e in <list><close><text>\${jsonencode(e)}<body>%<open>endfor<close>
      %<open>for k, e in <collection><close>\${k}=\${jsonencode(e)}<text>%<open>endfor<close>
    `),
  },
  collection: { leaves: ["<list>", "<map>", "toset(<strings>)"] },
  scalar: { leaves: ["<string>", "<string>", "<number>", "<bool>"] },
  any: {
    leaves: ["<scalar>", "<collection>", "nothing", "db"],
    branches: choices(`
      <scalar>  ;  <collection>  ;  (<bool> ? <string> : count)  ;  try(db.absent, <any>)  ;  coalesce(<string>, <string>)
      lookup(<map>, <key>, "fallback")  ;  element(<list>, <small>)  ;  one(<list>)  ;  <list>[<small>]  ;  upper(<any>)  ;  length(<any>)
      jsondecode(jsonencode(<any>))  ;  yamldecode(yamlencode(<map>))  ;  regex("(o)(.)", <string>)  ;  regexall("[a-z]+", <string>)
    `),
  },
  small: { leaves: ["0", "1", "2", "count"] },
  key: { leaves: ['"a"', '"Z"', '"10"', '"absent"'] },
  verb: {
    leaves: choices(
      "%v  ;  %s  ;  %d  ;  %q  ;  %5v  ;  %-6s|  ;  %05d  ;  %x  ;  %t  ;  %f  ;  %.2f  ;  %#v  ;  %%%v",
    ),
  },
  string: {
    leaves: choices(
      'name  ;  empty  ;  spaced  ;  lines  ;  accents  ;  markup  ;  digits  ;  db.host  ;  "a"  ;  "o"  ;  "a,b,,c"  ;  "/srv/b.tar.gz"',
    ),
    branches: choices(`
      "<\${<scalar>}>"  ;  upper(<string>)  ;  lower(<string>)  ;  title(<string>)  ;  trimspace(<string>)  ;  chomp(<string>)  ;  strrev(<string>)
      trim(<string>, <string>)  ;  trimprefix(<string>, <string>)  ;  trimsuffix(<string>, <string>)  ;  indent(<small>, <string>)
      substr(<string>, <small>, <small>)  ;  substr(<string>, -2, -1)  ;  replace(<string>, <string>, <string>)  ;  replace(<string>, "/(o)(.)/", "$2$1")
      join(<string>, <strings>)  ;  format("<verb>", <scalar>)  ;  tostring(<scalar>)  ;  jsonencode(<any>)  ;  yamlencode(<any>)
      base64encode(<string>)  ;  base64decode(base64encode(<string>))  ;  urlencode(<string>)  ;  md5(<string>)  ;  sha1(<string>)  ;  sha256(<string>)  ;  base64sha256(<string>)
      cidrhost("10.1.0.0/20", <small>)  ;  cidrsubnet("10.1.0.0/16", 4, <small>)  ;  cidrsubnet("fd00:1::/56", 8, <small>)  ;  cidrnetmask("10.0.0.0/12")
      formatdate("EEE, DD MMM YYYY hh:mm ZZZ", timeadd("2024-02-28T23:12:01Z", "\${<small>}h"))
    `),
  },
  number: {
    leaves: choices("0  ;  1  ;  -2  ;  2.50  ;  1e3  ;  count  ;  ratio  ;  db.port"),
    branches: choices(`
      (<number> + <number>)  ;  (<number> - digits)  ;  (<number> * 1.5)  ;  (<number> / 4)  ;  (<small> % 2)  ;  abs(<number>)
      ceil(<number>)  ;  floor(<number>)  ;  max(<number>, <number>)  ;  min(ports...)  ;  pow(<small>, 2)  ;  signum(<small>)  ;  sum(ports)
      length(<string>)  ;  length(<collection>)  ;  tonumber(<string>)  ;  parseint("ff", 16)  ;  index(<strings>, "a")
    `),
  },
  bool: {
    leaves: ["true", "false", "on"],
    branches: choices(`
      !<bool>  ;  (<bool> && <bool>)  ;  (<bool> || <bool>)  ;  (nothing != null && nothing.a)  ;  (<scalar> == <scalar>)  ;  (<any> != null)  ;  (<number> <= <number>)
      contains(<list>, <scalar>)  ;  startswith(<string>, <string>)  ;  endswith(<string>, <string>)  ;  strcontains(<string>, <string>)
      can(<any>)  ;  alltrue([<bool>, <bool>])  ;  anytrue([<bool>, <bool>])
    `),
  },
  strings: {
    leaves: ["tags", "none", "db.replicas[*].zone"],
    branches: choices(`
      [<string>, <string>]  ;  split(",", <string>)  ;  keys(<map>)  ;  sort(<strings>)  ;  compact(<strings>)  ;  distinct(<strings>)
      formatlist("%s:%v", <strings>, <scalar>)  ;  [for s in <strings> : upper(s) if s != ""]  ;  tolist(setunion(<strings>, <strings>))
    `),
  },
  list: {
    leaves: ["<strings>", "ports", "db.replicas"],
    branches: choices(`
      <strings>  ;  [<any>, <any>]  ;  concat(<list>, <list>)  ;  reverse(<list>)  ;  flatten([<list>, [<list>]])  ;  slice(<list>, 0, <small>)
      range(<small>)  ;  values(<map>)  ;  chunklist(<strings>, 2)  ;  coalescelist(<list>, <list>)
    `),
  },
  map: {
    leaves: ["env", "({})"],
    branches: choices(`
      ({ b = <scalar>, a = <any> })  ;  merge(<map>, <map>)  ;  zipmap(["y", "x"], [<scalar>, <scalar>])  ;  tomap({ a = <string>, b = <number> })
      ({ for s in <strings> : s => length(s)... })  ;  ({ for k, v in <map> : upper(k) => v })
    `),
  },
};

export const TERRAFORM_TEMPLATE = "<body>.";
