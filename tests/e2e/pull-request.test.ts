import { afterAll, expect, test } from "bun:test";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { parse } from "yaml";
import { useCluster } from "../support/cluster.ts";
import { through } from "../support/fault-points.ts";
import { folder } from "../support/folder.ts";
import { commitAll } from "../support/git.ts";
import { HLX_BIN } from "../support/hlx.ts";
import { periodic, service, variable } from "../support/jobs.ts";
import { run } from "../support/process.ts";
import { project } from "../support/project.ts";
import { reader, tagged } from "../support/releases.ts";
import { tool } from "../support/tools.ts";

const cluster = useCluster();
const ROOT = join(import.meta.dir, "../..");
const markdown = async (work, ...flags: string[]) =>
  (await work.run(["plan", "--format", "markdown", ...flags])).stdout;

test("the comment lists purges first, folds its diffs, and gives findings with file and line", async () => {
  const keep = Object.fromEntries(["x", "y"].map((name) => [`${name}.nv.hcl`, variable(`pr/${name}`, { a: "b" })]));
  const work = project(cluster, { ...keep, "a.nomad": service("pr-a"), "z.nomad": service("pr-z") });
  await work.submit();
  work.remove("z.nomad");
  work.write("new.nv.hcl", variable("pr/new", { password: "comment-marker" }));
  work.write("a.nomad", service("pr-a", { template: '{{ with nomadVar "pr/absent" }}{{ end }}' }));
  const text = await markdown(work);
  expect([...text.matchAll(/^\| \S+&nbsp;(\w+) \|/gm)].map((match) => match[1])).toEqual(["purge", "create", "update"]);
  expect(text).toMatch(/<details><summary>update <code>job\/default\/pr-a<\/code>[^\n]*\n\n```diff\n/);
  expect(text).toMatch(/\*\*warning\*\* `a\.nomad:\d+`: .*pr\/absent/);
  expect(text).not.toContain("comment-marker");
});

test("text from the branch stays inside its fence and mentions nobody", async () => {
  const hostile = "```\n@everyone\n````\n</details><img src=x> [link](http://127.0.0.1/)";
  const work = project(cluster, { "a.nomad": service("pr-fence", { template: "start" }) });
  await work.submit();
  work.write("a.nomad", service("pr-fence", { template: `start\n${hostile}` }));
  work.write("@team `<b>|.nomad", service("@admin|`<b>", { template: '{{ nomadVar "<img src=x> @ops #12 [a](b)" }}' }));
  const html = Bun.markdown.html(await markdown(work, "--keep-going"));
  expect(html.match(/<details>/g).length).toBe(html.match(/<\/details>/g).length);
  expect(html).not.toMatch(/<img|<b>|<a /);
  expect(html).toMatch(/<pre>(?:(?!<\/pre>)[\s\S])*@everyone[\s\S]*&lt;\/details&gt;/);
  expect(html.replace(/<pre>[\s\S]*?<\/pre>/g, "")).not.toMatch(/@\w|(?<!&)#\d/);
});

test("a huge plan fits GitHub's limit, and says what was cut", async () => {
  const items = Object.fromEntries(Array.from({ length: 20 }, (_, index) => [`schlüssel-${index}`, "value"]));
  const files = Array.from({ length: 900 }, (_, index) => [`v${index}.nv.hcl`, variable(`pr/big/${index}`, items)]);
  const text = await markdown(project(cluster, Object.fromEntries(files)));
  expect(Buffer.byteLength(text)).toBeLessThan(65_000);
  expect(text).toContain("**900 to create**");
  expect(text).toMatch(/Cut to fit a comment: \d+ of 900 rows, \d+ of 900 diffs/);
  expect(text.match(/<details>/g).length).toBe(text.match(/<\/details>/g).length);
});

/** The three calls of GitHub's API that the action makes. */
const comments = [];
let refuseWrites = false;
const github = Bun.serve({
  hostname: "127.0.0.1",
  port: 0,
  async fetch(request) {
    const { pathname, searchParams } = new URL(request.url);
    if (request.headers.get("authorization") !== "Bearer github-token") return new Response("", { status: 401 });
    if (pathname === "/user" || (refuseWrites && request.method !== "GET")) return new Response("", { status: 403 });
    if (request.method === "GET" && pathname === "/repos/ops/infra/issues/7/comments") {
      const [size, page] = [Number(searchParams.get("per_page")), Number(searchParams.get("page"))];
      return Response.json(comments.slice((page - 1) * size, page * size));
    }
    const { body } = await request.json();
    if (request.method === "POST") comments.push({ id: comments.length, body, user: { type: "Bot" } });
    else comments[Number(/^\/repos\/ops\/infra\/issues\/comments\/(\d+)$/.exec(pathname)[1])].body = body;
    return Response.json({});
  },
});
afterAll(() => github.stop(true));

/** Runs the action's plan step as the runner would. */
async function runAction(workspace, given = {}) {
  const action = parse(readFileSync(join(ROOT, "action.yml"), "utf8"));
  const step = action.runs.steps.find(({ id }) => id === "plan");
  const inputs = {
    "nomad-addr": cluster.address,
    "github-token": "github-token",
    hlx: HLX_BIN,
    dir: "cluster",
    ...given,
  };
  const input = (text) =>
    text.replace(/\$\{\{ inputs\.(\S+) \}\}/, (_, name) => inputs[name] ?? action.inputs[name].default);
  const runner = folder({ event: '{"pull_request": {"number": 7}}', summary: "", output: "" });
  const env = {
    ...Object.fromEntries(Object.entries(step.env).map(([name, text]) => [name, input(text)])),
    GITHUB_API_URL: github.url.origin,
    GITHUB_REPOSITORY: "ops/infra",
    GITHUB_WORKSPACE: workspace.dir,
    GITHUB_EVENT_PATH: join(runner.dir, "event"),
    GITHUB_STEP_SUMMARY: join(runner.dir, "summary"),
    GITHUB_OUTPUT: join(runner.dir, "output"),
  };
  const result = await run(["bash", "-eo", "pipefail", "-c", step.run], { cwd: workspace.dir, env });
  return { ...result, summary: runner.read("summary"), outputs: runner.read("output") };
}

test("the action keeps one comment up to date, writes the summary and annotates findings", async () => {
  const workspace = project(cluster, {
    "cluster/hlx.hcl": 'name = "pr-action"\nssh {\nhops = ["127.0.0.1:1"]\n}\n',
    "cluster/a.nomad": service("pr-action"),
  });
  const policy = await workspace.must(["token", "policy", "plan", "cluster", "--ssh", "none"]);
  const given = { "nomad-token": await cluster.tokenFor(policy.stdout) };
  for (let id = 0; id < 120; id++) comments.push({ id, body: "LGTM", user: { type: "User" } });

  const first = await runAction(workspace, given);
  expect(first.code, first.output).toBe(0);
  expect(first.outputs).toBe("changes=1\n");
  expect(first.summary).toContain("job/default/pr-action");
  expect(comments).toHaveLength(121);
  expect(comments[120].body).toContain(first.summary);

  // Someone copies the comment, marker and all, to an earlier place.
  comments[3].body = comments[120].body;
  workspace.write("cluster/b.nomad", 'job "b" {\n  oops = \n}\n');
  const second = await runAction(workspace, given);
  expect(second.code).toBe(1);
  expect(second.stdout).toMatch(
    /^::stop-commands::(\S+)\n[\s\S]*::\1::\n::error title=hlx syntax,file=cluster\/b\.nomad,line=2::/,
  );
  expect(comments).toHaveLength(121);
  expect(comments[120].body).toContain("The plan failed");
  expect(comments[3].body).not.toContain("The plan failed");

  workspace.remove("cluster/b.nomad");
  refuseWrites = true;
  const fork = await runAction(workspace, given);
  expect(fork.code).toBe(0);
  expect(fork.stdout).toMatch(/::warning title=hlx github::.*403/);

  const noAddress = await runAction(workspace, { ...given, "nomad-addr": "" });
  expect(noAddress).toMatchObject({ code: 1, summary: "" });
});

test("actionlint accepts the action as the docs use it, and the project's workflows", async () => {
  const docs = readFileSync(join(ROOT, "docs/pull-requests.md"), "utf8");
  const [workflow, onMerge] = [...docs.matchAll(/```yaml\n(# \.github[\s\S]*?)```/g)].map(([, text]) =>
    text.replace(/uses: \S+\/hlx@\S+/, "uses: ./"),
  );
  const lint = async (text) => {
    const repository = folder({
      "action.yml": readFileSync(join(ROOT, "action.yml")),
      ".github/workflows/plan.yml": text,
    });
    await commitAll(repository.dir);
    return run([await tool("actionlint")], { cwd: repository.dir });
  };
  for (const each of [workflow, onMerge]) expect(await lint(each)).toMatchObject({ code: 0, output: "" });
  expect((await lint(workflow.replace("nomad-addr:", "nomad-adr:"))).output).toContain("nomad-addr");
  expect(await run([await tool("actionlint")], { cwd: ROOT })).toMatchObject({ code: 0, output: "" });
});

test("an env that a rollout does not reach keeps no comment from an earlier commit", async () => {
  refuseWrites = false;
  const settings = 'name = "pr-envs"\nenv "a" {}\nenv "b" {}\n';
  const workspace = project(cluster, { "envs/hlx.hcl": settings, "envs/v.nv.hcl": variable("pr/envs", { a: "1" }) });
  const before = comments.length;
  const headlines = async () => {
    await runAction(workspace, { dir: "envs", env: "*", "nomad-token": cluster.token });
    return comments.slice(before).map(({ body }) => body.split("\n")[3]);
  };
  const saying = (...texts) => texts.map((text) => expect.stringContaining(text));
  expect(await headlines()).toEqual(saying("1 to create", "1 to create"));
  workspace.write("envs/b.nomad", 'job "b" {\n');
  expect(await headlines()).toEqual(saying("The plan failed", "Not planned"));

  workspace.remove("envs/b.nomad");
  workspace.write("envs/hlx.hcl", "oops {");
  expect((await headlines())[2]).toContain("The plan failed");
  workspace.write("envs/hlx.hcl", settings);
  expect(await headlines()).toEqual(saying("1 to create", "1 to create", "loads again"));
});

test("the action applies with pinned inputs, and undoes a failed run when told to be atomic", async () => {
  const workspace = project(cluster, {
    "cluster/hlx.hcl": 'name = "pr-apply"\n',
    "cluster/a.nomad.hcl": tagged(periodic, "pr-apply"),
    "cluster/v.nv.hcl": variable("pr/apply", { a: "1" }),
  });
  const apply = (given) => runAction(workspace, { command: "apply", "nomad-token": cluster.token, ...given });
  const first = await apply({ vars: "tag=v2 $(beta)\n", pin: "true" });
  expect(first.code, first.output).toBe(0);
  await workspace.must(["reconcile", "cluster"]);
  expect(await reader(cluster).tag("pr-apply")).toBe("v2 $(beta)");

  workspace.write("cluster/v.nv.hcl", variable("pr/apply", { a: "2" }));
  workspace.write("cluster/b.nomad.hcl", periodic("pr-refused", { template: '{{ nomadVar "pr/apply" }}' }));
  const refuse = ({ path, method }) =>
    method !== "GET" && path === "/v1/job/pr-refused" ? { status: 400 } : undefined;
  const failed = await through(cluster, refuse, (proxy) =>
    apply({ atomic: "true", "nomad-addr": proxy.env.NOMAD_ADDR }),
  );
  expect([failed.code, await reader(cluster).items("pr/apply")]).toEqual([1, { a: "1" }]);
  expect((await apply({ command: "destroy" })).stdout).toContain("must be plan or apply");
});

test("--gitlab keeps one note up to date, through short pages and past a copied marker", async () => {
  const notes = Array.from({ length: 130 }, (_, id) => ({
    id,
    body: "LGTM",
    author: { id: 1 },
    internal: id % 2 === 0,
  }));
  const path = "/api/v4/projects/12/merge_requests/7/notes";
  using gitlab = Bun.serve({
    hostname: "127.0.0.1",
    port: 0,
    async fetch(request) {
      const { pathname, searchParams } = new URL(request.url);
      if (request.headers.get("private-token") !== "gitlab-token") return new Response("", { status: 401 });
      if (pathname === "/api/v4/user") return Response.json({ id: 9 });
      if (request.method === "GET" && pathname === path) {
        const [size, page] = [Number(searchParams.get("per_page")), Number(searchParams.get("page"))];
        const visible = notes.slice((page - 1) * size, page * size).filter(({ internal }) => !internal);
        return Response.json(visible, {
          headers: { "x-next-page": page * size < notes.length ? String(page + 1) : "" },
        });
      }
      const { body } = await request.json();
      if (request.method === "POST" && pathname === path) notes.push({ id: notes.length, body, author: { id: 9 } });
      else if (request.method === "PUT") notes[Number(pathname.slice(path.length + 1))].body = body;
      return Response.json({});
    },
  });
  const env = {
    CI_API_V4_URL: `${gitlab.url.origin}/api/v4`,
    CI_PROJECT_ID: "99",
    CI_MERGE_REQUEST_PROJECT_ID: "12",
    CI_MERGE_REQUEST_IID: "7",
    GITLAB_TOKEN: "gitlab-token",
  };
  const files = { "v.nv.hcl": variable("pr/gitlab", { a: "1" }) };
  const first = project(cluster, files);
  await first.must(["plan", "--gitlab"], { env });
  expect([notes.length, notes[130].body]).toEqual([131, expect.stringContaining("1 to create")]);

  notes[3].body = notes[130].body;
  const second = project(cluster, { ...files, "b.nomad": 'job "b" {\n' }, first.name);
  expect((await second.run(["plan", "--gitlab"], { env })).code).toBe(1);
  expect([notes.length, notes[130].body]).toEqual([131, expect.stringContaining("The plan failed")]);
  expect(notes[3].body).not.toContain("The plan failed");

  const refused = await first.must(["plan", "--gitlab"], { env: { ...env, GITLAB_TOKEN: "wrong-token" } });
  expect(refused.stderr).toContain("GitLab answered 401");
  expect(refused.output).not.toContain("wrong-token");
});

test.each([
  ["a sign-in page", () => new Response("<html>Sign in</html>"), "not from its API"],
  ["JSON that is no list of notes", () => Response.json({ id: 9 }), "not from its API"],
  ["an outage", () => new Response("", { status: 502 }), "again later"],
])("--gitlab only warns when it meets %s", async (_what, fetch, words) => {
  using gitlab = Bun.serve({ hostname: "127.0.0.1", port: 0, fetch });
  const env = { CI_API_V4_URL: gitlab.url.origin, CI_PROJECT_ID: "1", CI_MERGE_REQUEST_IID: "7", GITLAB_TOKEN: "t" };
  expect((await project(cluster).must(["plan", "--gitlab"], { env })).stderr).toContain(words);
});

test.each(["atomic", "pin"])("the action refuses a value of %s that is neither true nor false", async (input) => {
  const { code, stdout } = await runAction(project(cluster), { command: "apply", [input]: "yes" });
  expect([code, stdout]).toEqual([1, `::error::The ${input} input must be true or false.\n`]);
});

test("--github only warns when it meets a sign-in page", async () => {
  using server = Bun.serve({ hostname: "127.0.0.1", port: 0, fetch: () => new Response("<html>Sign in</html>") });
  const GITHUB_EVENT_PATH = join(folder({ event: '{"pull_request": {"number": 7}}' }).dir, "event");
  const env = {
    GITHUB_API_URL: server.url.origin,
    GITHUB_REPOSITORY: "ops/infra",
    GITHUB_TOKEN: "t",
    GITHUB_EVENT_PATH,
  };
  expect((await project(cluster).must(["plan", "--github"], { env })).stdout).toMatch(/::warning .*not from its API/);
});
