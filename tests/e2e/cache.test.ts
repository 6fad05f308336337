import { expect, test } from "bun:test";
import { chmodSync, existsSync, readdirSync, readFileSync, statSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { LoadCache } from "../../lib/folder/load-cache.ts";
import { useCluster } from "../support/cluster.ts";
import { keyHolder } from "../support/encrypt.ts";
import { folder } from "../support/folder.ts";
import { seeded } from "../support/seeded.ts";
import { jobFile, template, workbench } from "../support/workbench.ts";

const cluster = useCluster();

function cacheHome() {
  const { dir } = folder();
  const file = () => join(dir, "hlx/loaded", readdirSync(join(dir, "hlx/loaded"))[0]);
  return { dir, env: { XDG_CACHE_HOME: dir }, file, content: () => readFileSync(file(), "latin1") };
}

/** Its inputs decide its group's name and the variable that it waits for, so a stale reading would show in a plan. */
function job(id: string, { input = "where", fallback = '"default"', extra = "" } = {}) {
  const top = `variable "${input}" {\n  default = ${fallback}\n}`;
  const task = template(`"{{ with nomadVar \\"nomad/jobs/\${var.${input}}\\" }}{{ end }}${extra}"`);
  return jobFile(id, { top, task, env: { WHERE: `var.${input}` } });
}

test("plans and findings are the same with and without it, whatever has changed since it was written", async () => {
  const keys = await keyHolder();
  const sealed = await keys.sops("b.vars.yaml", "where: sealed\n");
  const variables = await Promise.all(
    ["a: first\n", "a: second\nb: added\n", "path: nomad/jobs/two\nitems:\n  a: moved\n"].map((text) =>
      keys.sops("one.yaml", text),
    ),
  );
  const work = await workbench(cluster, { "a.nomad": job("a"), "b.nomad": job("b"), "part.txt": "first" });
  const cache = cacheHome();
  const below = seeded(Number(process.env.HLX_SOAK_SEED ?? 1));
  const pick = <T>(...choices: T[]) => choices[below(choices.length)];
  const word = () => pick("one", "two", "three");
  const setOrRemove = (file: string, text: string) =>
    existsSync(join(work.dir, file)) ? work.remove(file) : work.write(file, text);
  const settings = { vars: "", marks: "" };
  const configure = (changed: Partial<typeof settings>) =>
    work.write("hlx.hcl", Object.values(Object.assign(settings, changed)).join("\n"));
  let flags: string[] = [];
  let env = {};
  const edits = [
    () => work.write("a.nomad", job("a", { fallback: `"${word()}"`, extra: pick("", "[[ .left ]]") })),
    () => work.write("a.nomad", job("a").replaceAll("\n", "\r\n")),
    () => setOrRemove("a.vars.hcl", `where = ${pick('"own"', '["misfit"]', '"own"\nstray = 1')}\n`),
    () => setOrRemove("b.vars.yaml", sealed),
    () => setOrRemove("c.nomad", job(pick("c", "a"))),
    () => work.write("d.nomad", job("d", { extra: '{{ nomadVar \\"${file("part.txt")}\\" }}' })),
    () => work.write("part.txt", word()),
    () => work.write("variables/nomad/jobs/one.yaml", variables[0]),
    () => work.write("variables/nomad/jobs/one.yaml", pick(...variables, "a: plain\n", variables[0].slice(0, -200))),
    () => setOrRemove("variables/nomad/jobs/three.yaml", variables[0]),
    () => configure({ vars: `vars = { where = "${word()}" }` }),
    () => configure({ marks: settings.marks ? "" : 'sensitive {\n  inputs = ["where"]\n}' }),
    () => (flags = flags.length > 0 ? [] : ["--var", `where=${word()}`]),
    () => (env = pick({}, { NOMAD_VAR_where: word() }, { NOMAD_NAMESPACE: "default" })),
    () => work.tryApply(["--var", `where=${word()}`, "--pin", "--target", "job/*/a"], { ...keys.env, ...cache.env }),
    () => work.run(["unpin", "where"]),
  ];
  configure({});
  await work.apply([], cache.env);
  expect(cache.content()).toContain("nomad/jobs/default");

  for (let step = 0; step < 2 * edits.length; step++) {
    // Every edit is made once, and then they come at random.
    await (edits[step] ?? pick(...edits))();
    const given = { ...env, ...pick({}, keys.env) };
    const [cached, fresh] = await Promise.all(
      [cache.env, {}].map((home) => work.run(["plan", "--format", "json", ...flags], { ...given, ...home })),
    );
    expect([cached.code, cached.stdout, cached.stderr], `step ${step}`).toEqual([
      fresh.code,
      fresh.stdout,
      fresh.stderr,
    ]);
    await work.tryApply(["--keep-going"], { ...keys.env, ...cache.env });
  }
}, 180_000);

test.each([
  ["an inputs file that it has no use for", "web.vars.hcl", "stray = 1\n", "[unused-input]"],
  ["a broken inputs file", "web.vars.hcl", "stray =\n", "Expected a value"],
  ["an error that quotes its line", "zone.nomad", jobFile("web"), '1 | job "web" {'],
])("a job without inputs that comes from it gets the same report for %s", async (_what, file, text, expected) => {
  const work = await workbench(cluster, { "web.nomad": jobFile("web") });
  const cache = cacheHome();
  await work.apply([], cache.env);
  work.write(file, text);
  await work.tryApply([], cache.env);
  const [cached, fresh] = await Promise.all([cache.env, {}].map((home) => work.run(["plan"], home)));
  expect(fresh.output).toContain(expected);
  expect([cached.code, cached.output]).toEqual([fresh.code, fresh.output]);
});

test("it holds nothing of a job that a secret or an override reaches, and no job's text or inputs", async () => {
  const keys = await keyHolder();
  const work = await workbench(cluster, {
    "hlx.hcl": 'sensitive {\n  inputs = ["marked"]\n}',
    "plain.nomad": jobFile("plain", { top: 'variable "a" {}', env: { A: "var.a", B: '"its-text"' } }),
    "plain.vars.hcl": 'a = "its-input"',
    "sealed.nomad": job("sealed"),
    "sealed.vars.yaml": await keys.sops("sealed.vars.yaml", "where: hush-one\n"),
    "named.nomad": job("named", { input: "password", fallback: '"hush-two"' }),
    "marked.nomad": job("marked", { input: "marked", fallback: '"hush-three"' }),
    "given.nomad": job("given", { input: "given" }),
    "variables/encrypted.yaml": await keys.sops("encrypted.yaml", "visible_key: hush-six\n"),
    "variables/clear.yaml": "a: hush-seven\n",
    "whole.nomad.age": await keys.age(job("whole", { fallback: '"hush-four"' })),
  });
  const cache = cacheHome();
  await work.apply(["--var", "given=hush-five"], { ...keys.env, ...cache.env });
  expect(cache.content()).toContain("plain.nomad");
  expect(cache.content()).not.toMatch(/hush|its-text|its-input|(sealed|named|marked|given|whole)\.nomad/);
  expect(cache.content()).toContain("visible_key");
  expect(cache.content()).not.toMatch(/ENC\[|clear\.yaml/);
  expect(statSync(cache.file()).mode & 0o777).toBe(0o600);
});

test("a variable that comes from it is repaired with its decrypted items", async () => {
  const keys = await keyHolder();
  const work = await workbench(cluster, { "variables/app.yaml": await keys.sops("app.yaml", "a: kept\n") });
  const env = { ...keys.env, ...cacheHome().env };
  await work.apply([], env);
  await work.nomad(["var", "put", "-force", "app", "a=drifted"]);
  await work.apply([], env);
  expect(await work.items("app")).toEqual({ a: "kept" });
});

test("a job that comes from it is repaired with its whole text, and the cache is left as it was", async () => {
  const work = await workbench(cluster, { "web.nomad": job("web"), "web.vars.hcl": 'where = "own"' });
  const cache = cacheHome();
  await work.apply([], cache.env);
  const { ino } = statSync(cache.file());
  await work.nomad(["job", "stop", "-purge", "-detach", "web"]);
  await work.apply([], cache.env);
  expect((await work.task()).Env).toEqual({ WHERE: "own" });
  expect(statSync(cache.file()).ino).toBe(ino);
});

test("one that is damaged, or cannot be written, changes nothing", async () => {
  const work = await workbench(cluster, { "web.nomad": job("web") });
  const cache = cacheHome();
  await work.apply([], cache.env);
  const expected = await work.plan();
  const sound = cache.content();
  for (const content of ["", sound.slice(0, 100), sound.replaceAll("nomad/jobs/default", "nomad/jobs/another")]) {
    writeFileSync(cache.file(), content, "latin1");
    expect(await work.plan([], cache.env)).toEqual(expected);
  }
  await work.apply([], { XDG_CACHE_HOME: join(cache.file(), "below-a-file") });
});

test("a plan writes none, and none is kept where a branch could supply it", async () => {
  const work = await workbench(cluster, { "web.nomad": job("web") });
  const cache = cacheHome();
  await work.plan([], cache.env);
  symlinkSync(cache.dir, join(work.dir, ".link"));
  for (const place of [join(work.dir, ".cache"), ".cache", join(work.dir, ".link")]) {
    await work.apply([], { XDG_CACHE_HOME: place });
  }
  expect(readdirSync(cache.dir)).toEqual([]);
  expect(existsSync(join(work.dir, ".cache"))).toBe(false);
});

test("one that another build wrote, or that others may write, is not read", () => {
  const path = join(folder().dir, "cache");
  const written = new LoadCache(path, "this build", "write");
  written.set("key", "value");
  written.save();
  expect(new LoadCache(path, "this build", "read").get("key")).toBe("value");
  expect(new LoadCache(path, "that build", "read").get("key")).toBeUndefined();
  chmodSync(path, 0o666);
  expect(new LoadCache(path, "this build", "read").get("key")).toBeUndefined();
});
