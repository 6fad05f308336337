// The fields of Nomad's job specification, each with two values. Left out are those that a server takes only with
// Nomad Enterprise, Vault or Consul (ingress and terminating gateways).
import { batch } from "../jobs.ts";

const PLACEMENT = [
  'constraint {; attribute = "a" | "b"; operator = "=" | "!="; value = "a" | "b"; }',
  'affinity {; attribute = "a" | "b"; operator = "!=" | "="; value = "a" | "b"; weight = 10 | 20; }',
];
const SPREAD = 'spread {; attribute = "a" | "b"; weight = 10 | 20; target "a" {; percent = 10 | 20; }; }';
const META = 'meta {; a = "a" | "b"; }';
const MIGRATE =
  'migrate {; max_parallel = 2 | 3; health_check = "task_states" | "checks"; min_healthy_time = "1s" | "2s"; healthy_deadline = "1m" | "2m"; }';
const RESCHEDULE =
  'reschedule {; attempts = 1 | 2; interval = "1h" | "2h"; delay = "5s" | "6s"; delay_function = "fibonacci" | "constant"; max_delay = "1m" | "2m"; unlimited = false; }';
const RESTART = 'restart {; attempts = 1 | 3; interval = "1h" | "2h"; delay = "5s" | "6s"; mode = "delay" | "fail"; }';
const UPDATE =
  'update {; max_parallel = 2 | 3; stagger = "5s" | "6s"; health_check = "manual" | "checks"; min_healthy_time = "1s" | "2s"; healthy_deadline = "1m" | "2m"; progress_deadline = "11m" | "12m"; canary = 1 | 2; auto_revert = true | false; auto_promote = true | false; }';
const CHECK_RESTART = 'check_restart {; limit = 1 | 2; grace = "5s" | "6s"; ignore_warnings = true | false; }';
const IDENTITY =
  'aud = ["a"] | ["b"]; env = true | false; file = true | false; ttl = "1h" | "2h"; change_mode = "signal"; change_signal = "SIGHUP" | "SIGINT"';
const MOUNT =
  'volume_mount {; volume = "v"; destination = "/a" | "/b"; read_only = true | false; propagation_mode = "host-to-task" | "private"; }';
const RESOURCES = "resources {; cpu = 20 | 30; memory = 20 | 30; memory_max = 40 | 50; }";
const LOGS = "logs {; max_files = 1 | 2; max_file_size = 1 | 2; }";

const inService = (body: string) => `service {; name = "s"; port = "p"; ${body}; }`;
const inCheck = (body: string) => inService(`check {; interval = "9s"; timeout = "1s"; ${body}; }`);
const inConnect = (body: string) => inService(`connect {; ${body}; }`);
const inProxy = (body: string) => inConnect(`sidecar_service {; proxy {; ${body}; }; }`);
const inSidecar = (body: string) => inConnect(`sidecar_service {}; sidecar_task {; ${body}; }`);
const inGateway = (body: string) => inConnect(`gateway {; ${body}; }`);
const inNetwork = (body: string) => `network {; mode = "bridge"; ${body}; }`;
const inTemplate = (body: string) => `template {; destination = "local/a"; data = "a"; ${body}; }`;

const SERVICES = [
  'service {; name = "a" | "b"; port = "p" | "q"; tags = ["a"] | ["b"]; canary_tags = ["a"] | ["b"]; enable_tag_override = true | false; address_mode = "host" | "auto"; on_update = "ignore" | "require_healthy"; provider = "nomad" | "consul"; }',
  inService(`address = "a" | "b"; ${META}; canary_meta {; a = "a" | "b"; }; tagged_addresses {; a = "a" | "b"; }`),
  inService('tags = ["a", "b"] | ["b", "a"]'),
  inService("weights {; passing = 2 | 3; warning = 2 | 3; }"),
  inService('kind = "api-gateway" | "mesh-gateway"'),
  inService(`identity {; ${IDENTITY}; }`),
  inService(`${CHECK_RESTART}; check {; type = "tcp"; interval = "9s" | "8s"; timeout = "1s" | "2s"; }`),
  inCheck(
    `name = "a" | "b"; type = "http"; path = "/a" | "/b"; protocol = "https" | "http"; port = "q" | "p"; address_mode = "host" | "alloc"; initial_status = "passing" | "warning"; tls_skip_verify = true | false; method = "POST" | "PUT"; body = "a" | "b"; success_before_passing = 1 | 2; failures_before_critical = 3 | 4; on_update = "ignore_warnings" | "require_healthy"; header {; a = ["a"] | ["b"]; }`,
  ),
  inCheck(`type = "grpc" | "tcp"; grpc_service = "a" | "b"; grpc_use_tls = true | false; ${CHECK_RESTART}`),
  inCheck('type = "script"; task = "app"; command = "a" | "b"; args = ["a"] | ["b"]'),
  inCheck('type = "tcp"; tls_server_name = "a" | "b"; failures_before_warning = 1 | 2'),
  inCheck('type = "tcp"; notes = "a" | "b"'),
];

/** Lines end at ";". `NAME = A | B` is a field that is edited from A to B. */
const BLOCKS: Record<string, string[]> = {
  job: [
    ...[...PLACEMENT, SPREAD, META, MIGRATE, RESCHEDULE, UPDATE],
    'name = "a" | "b"; priority = 10 | 20; all_at_once = true | false',
    'ui {; description = "a" | "b"; link {; label = "a" | "b"; url = "a" | "b"; }; }',
  ],
  batch: [
    'periodic {; cron = "0 0 29 2 *" | "1 0 29 2 *"; prohibit_overlap = true | false; time_zone = "Etc/UTC" | "UTC"; enabled = false | true; }',
    'periodic {; crons = ["0 0 29 2 *"] | ["1 0 29 2 *"]; }',
    'parameterized {; payload = "required" | "forbidden"; meta_required = ["a"] | ["b"]; meta_optional = ["c"] | ["d"]; }',
  ],
  group: [
    ...[...PLACEMENT, SPREAD, META, MIGRATE, RESCHEDULE, RESTART, UPDATE, ...SERVICES],
    'count = 2 | 3; shutdown_delay = "1s" | "2s"',
    'max_client_disconnect = "1m" | "2m"',
    'stop_after_client_disconnect = "1m" | "2m"',
    "prevent_reschedule_on_lost = true | false; reschedule {; attempts = 0; unlimited = false; }",
    "restart {; render_templates = true | false; }",
    'disconnect {; lost_after = "1m" | "2m"; replace = true | false; reconcile = "keep_original" | "best_score"; }',
    'disconnect {; stop_on_client_after = "1m" | "2m"; }',
    "ephemeral_disk {; sticky = true | false; migrate = true | false; size = 200 | 400; }",
    'consul {; partition = "a" | "b"; }',
    'scaling {; min = 1 | 0; max = 2 | 3; enabled = false | true; policy {; a = 1 | 2; check "c" {; b = 1 | 2; }; }; }',
    'volume "w" {; type = "host"; source = "a" | "b"; read_only = true | false; }',
    'volume "w" {; type = "host"; source = "a"; sticky = true | false; }',
    'volume "w" {; type = "csi"; source = "a"; per_alloc = true | false; access_mode = "single-node-writer" | "multi-node-multi-writer"; attachment_mode = "file-system"; mount_options {; fs_type = "a" | "b"; mount_flags = ["a"] | ["b"]; }; }',
    'network {; mode = "bridge" | "host"; port "a" {; static = 80 | 81; to = 80 | 81; host_network = "a" | "b"; }; port "b" {; to = 82 | 83; host_network = "a" | "b"; }; }',
    inNetwork(
      'hostname = "a" | "b"; dns {; servers = ["a"] | ["b"]; searches = ["a"] | ["b"]; options = ["a"] | ["b"]; }',
    ),
    inNetwork('dns {; servers = ["a", "b"] | ["b", "a"]; }'),
    inNetwork('cni {; args = { a = "a" } | { a = "b" }; }'),
    'network {; port "a" {; static = 80; ignore_collision = true | false; }; }',
    inService('task = "app"; connect {; native = true; }; tags = ["a"] | ["b"]'),
    inConnect('sidecar_service {; tags = ["a"] | ["b"]; port = "p" | "q"; disable_default_tcp_check = true | false; }'),
    inConnect(`sidecar_service {; ${META}; }`),
    inProxy('local_service_address = "a" | "b"; local_service_port = 1 | 2; config {; a = 1 | 2; }'),
    inProxy(
      'upstreams {; destination_name = "a" | "b"; local_bind_port = 1 | 2; datacenter = "a" | "b"; local_bind_address = "a" | "b"; mesh_gateway {; mode = "local" | "remote"; }; }',
    ),
    inProxy(
      'upstreams {; destination_name = "a"; destination_peer = "a" | "b"; destination_type = "service" | "prepared_query"; local_bind_socket_path = "a" | "b"; local_bind_socket_mode = "600" | "644"; config {; a = 1 | 2; }; }',
    ),
    inProxy(
      'expose {; path {; path = "/a" | "/b"; protocol = "http" | "http2"; local_path_port = 1 | 2; listener_port = "p" | "q"; }; }',
    ),
    inProxy(
      'transparent_proxy {; uid = "1" | "2"; outbound_port = 1 | 2; exclude_inbound_ports = ["1"] | ["2"]; exclude_outbound_ports = [1] | [2]; exclude_outbound_cidrs = ["10.0.0.0/8"] | ["10.0.0.0/9"]; exclude_uids = ["1"] | ["2"]; no_dns = true | false; }',
    ),
    inSidecar(
      `user = "a" | "b"; driver = "exec" | "docker"; kill_timeout = "1s" | "2s"; shutdown_delay = "1s" | "2s"; kill_signal = "SIGHUP" | "SIGINT"; config {; a = 1 | 2; }; env {; a = "a" | "b"; }; ${META}; ${RESOURCES}; ${LOGS}`,
    ),
    inSidecar(MOUNT),
    inGateway(
      'proxy {; connect_timeout = "1s" | "2s"; envoy_gateway_bind_tagged_addresses = true | false; envoy_gateway_no_default_bind = true | false; envoy_dns_discovery_type = "STRICT_DNS" | "LOGICAL_DNS"; envoy_gateway_bind_addresses "a" {; address = "a" | "b"; port = 1 | 2; }; config {; a = 1 | 2; }; }; mesh {}',
    ),
  ],
  task: [
    ...[...PLACEMENT, META, RESTART, RESOURCES, LOGS, MOUNT, ...SERVICES.slice(0, 3)],
    'user = "a" | "b"; leader = true | false; kill_timeout = "1s" | "2s"; shutdown_delay = "1s" | "2s"; kill_signal = "SIGHUP" | "SIGINT"',
    'env {; a = "a" | "b"; b = "" | "b"; }',
    'config {; a = 1 | "1"; b = ["a", "b"] | ["b", "a"]; c = [] | [""]; d {; e = true | false; }; }',
    'lifecycle {; hook = "prestart" | "poststart"; sidecar = true | false; }',
    "logs {; disabled = true | false; }",
    "restart {; render_templates = true | false; }",
    "resources {; cores = 1 | 2; }",
    "resources {; secrets = 2 | 3; }",
    `resources {; device "gpu" {; count = 2 | 3; ${PLACEMENT.join("; ")}; }; }`,
    'volume_mount {; volume = "v"; destination = "/a"; selinux_label = "z" | "Z"; }',
    'dispatch_payload {; file = "a" | "b"; }',
    'artifact {; source = "a" | "b"; destination = "a" | "b"; mode = "file" | "dir"; options {; a = "a" | "b"; }; headers {; a = "a" | "b"; }; }',
    'artifact {; source = "a"; insecure = true | false; chown = true | false; }',
    'template {; destination = "a" | "b"; source = "a" | "b"; data = "a" | "b"; change_mode = "noop" | "restart"; splay = "1s" | "2s"; perms = "600" | "640"; uid = 1 | 2; gid = 1 | 2; left_delimiter = "[" | "<"; right_delimiter = "]" | ">"; env = true | false; error_on_missing_key = true | false; wait {; min = "1s" | "2s"; max = "8s" | "9s"; }; }',
    inTemplate('change_mode = "signal"; change_signal = "SIGHUP" | "SIGINT"'),
    inTemplate(
      'change_mode = "script"; change_script {; command = "a" | "b"; args = ["a"] | ["b"]; timeout = "1s" | "2s"; fail_on_error = true | false; }',
    ),
    inTemplate("once = true | false"),
    'csi_plugin {; id = "a" | "b"; type = "node" | "monolith"; mount_dir = "/a" | "/b"; stage_publish_base_dir = "/c" | "/d"; health_timeout = "1m" | "2m"; }',
    'scaling "cpu" {; min = 1 | 2; max = 500 | 600; enabled = false | true; policy {; a = 1 | 2; }; }',
    "identity {; env = true | false; file = true | false; }",
    `identity {; name = "a" | "b"; ${IDENTITY}; }`,
    'identity {; name = "a"; aud = ["a"]; file = true; filepath = "local/a" | "local/b"; }',
    'action "a" {; command = "a" | "b"; args = ["a"] | ["b"]; }',
    'secret "a" {; provider = "nomad"; path = "a" | "b"; config {; namespace = "a" | "b"; }; }',
    'secret "a" {; provider = "a" | "b"; path = "a"; env {; a = "a" | "b"; }; }',
    'consul {; partition = "a" | "b"; }',
  ],
};

function jobWith(name: string, level: string, lines: string[]) {
  const text = lines.join("\n");
  if (level === "batch") return batch(name, { job: text });
  const at = (wanted: string) => (level === wanted ? text : "");
  const network = lines[0]?.startsWith("network") ? "" : 'network {\nmode = "bridge"\nport "p" {}\nport "q" {}\n}';
  const volume = 'volume "v" {\ntype = "host"\nsource = "v"\n}';
  const task = `task "app" {\ndriver = "docker"\n${at("task")}\n}\ntask "other" {\ndriver = "docker"\n}`;
  return `job "${name}" {\ndatacenters = ["dc1"]\n${at("job")}\ngroup "main" {\n${network}\n${volume}\n${at("group")}\n${task}\n}\n}\n`;
}

export interface JobEdit {
  name: string;
  /** The block that the edit is in, and the edit. */
  block: string;
  what: string;
  before: string;
  after: string;
}

/** Each field changed, each field left out, and each whole block added and removed. */
export function jobEdits() {
  const edits: JobEdit[] = [];
  for (const [level, blocks] of Object.entries(BLOCKS)) {
    for (const block of blocks) {
      const lines = block.split("; ");
      const first = lines.map((line) => line.replace(/ \| .*/, ""));
      const add = (what: string, before: string[], after: string[]) => {
        const name = `j${edits.length}`;
        const [old, now] = [jobWith(name, level, before), jobWith(name, level, after)];
        edits.push({ name, block: `${level}: ${first.join(" ")}`, what, before: old, after: now });
      };
      add("add all", [], first);
      add("remove all", first, []);
      for (const [at, line] of lines.entries()) {
        if (line === first[at]) continue;
        add(line, first, first.with(at, line.replace(/= .* \| /, "= ")));
        // A mount with no destination crashes Nomad's request handler.
        if (!line.startsWith('destination = "/')) add(`remove ${first[at]}`, first, first.toSpliced(at, 1));
      }
    }
  }
  return edits;
}
