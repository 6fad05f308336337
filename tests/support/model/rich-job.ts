import { atLeast } from "../cluster.ts";

const since = (version: string, hcl: string) => (atLeast(version) ? hcl : "");

const check = (path: string) => `check {
type = "http"
path = "${path}"
method = "POST"
interval = "9s"
timeout = "1s"
header {
Accept = ["a", "b"]
}
}`;

const artifact = (file: string) => `artifact {
source = "http://127.0.0.1:1/${file}"
mode = "dir"
options {
archive = "tgz"
}
}`;

const template = (name: string) => `template {
destination = "local/${name}"
data = "${name}"
change_mode = "script"
splay = "5s"
change_script {
command = "reload"
args = ["a", "b"]
}
}`;

const constraint = (name: string) => `constraint {
attribute = "\${meta.${name}}"
value = "${name}"
}`;

const spread = (name: string) => `spread {
attribute = "\${meta.${name}}"
weight = 50
target "a" {
percent = 10
}
target "b" {
percent = 20
}
}`;

/**
 * A job with two of most things, one attribute or brace to a line. It has the blocks that Nomad's diff leaves out or
 * takes for one, and settings that only spell out a default.
 */
export function richJob(name: string) {
  return `job "${name}" {
datacenters = ["dc1", "dc2"]
priority = 50
meta {
Owner = "ops"
Blank = ""
}
${constraint("rack")}
${constraint("zone")}
${spread("rack")}
update {
stagger = "10s"
max_parallel = 2
}
group "web" {
count = 1
${constraint("disk")}
${spread("zone")}
migrate {
max_parallel = 2
}
restart {
attempts = 3
}
network {
mode = "bridge"
dns {
servers = ["10.0.0.1", "10.0.0.2"]
}
port "http" {
to = 80
host_network = "default"
}
port "admin" {
to = 81
}
}
volume "data" {
type = "host"
source = "data"
read_only = true
}
service {
port = "http"
tags = ["a", "b"]
${check("/a")}
${check("/b")}
}
service {
name = "mesh"
port = "admin"
connect {
sidecar_service {
tags = ["a", "b"]
}
}
}
task "app" {
driver = "docker"
kill_timeout = "5s"
config {
image = "app:1"
args = ["--port", "80", ""]
privileged = false
pids_limit = 0
}
env {
MODE = "a"
EMPTY = ""
}
${artifact("a.tgz")}
${artifact("b.tgz")}
${template("a")}
${template("b")}
volume_mount {
volume = "data"
destination = "/a"
}
volume_mount {
volume = "data"
destination = "/b"
read_only = true
}
resources {
cpu = 100
memory = 32
}
${since("1.7", 'identity {\nname = "other"\naud = ["a", "b"]\nfile = true\n}')}
}
task "setup" {
driver = "docker"
lifecycle {
hook = "prestart"
sidecar = true
}
service {
name = "\${TASK}-probe"
port = "admin"
${check("/c")}
${check("/d").replace("{", '{\nname = "named"')}
}
}
}
group "worker" {
count = 2
scaling {
min = 1
max = 3
enabled = false
policy {
cooldown = "1m"
}
}
task "app" {
driver = "exec"
}
}
}`.replaceAll("\n\n", "\n");
}
