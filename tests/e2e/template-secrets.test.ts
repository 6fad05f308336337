import { describe, expect, test } from "bun:test";
import { useCluster } from "../support/cluster.ts";
import { keyHolder } from "../support/encrypt.ts";
import { commitAll } from "../support/git.ts";
import { ledgerText } from "../support/stored.ts";
import { ENGINES, instance, pack, showing } from "../support/templates.ts";
import { jobFile, template, workbench } from "../support/workbench.ts";

const cluster = useCluster();
const me = await keyHolder();

const sealed = (values: object) => me.sops("s.json", JSON.stringify(values));
const LEVANT = { source: '"web.nomad"', engine: '"levant"', var_files: '["s.sops.json"]' };

/** All that hlx prints of a folder, with the key and without it. */
async function everyOutput(work) {
  const commands = [["plan"], ["plan", "--format", "json"], ["plan", "--format", "markdown"], ["render"], ["validate"]];
  const runs = commands.flatMap((args) => [work.run(args, me.env), work.run(args)]);
  return (await Promise.all(runs)).map(({ output }) => output).join("\n");
}

/** No text of the live job that came from the secret is printed, as it is created, edited and removed. */
async function expectNoLeak(files: Record<string, string>, secretTexts: (task) => string[]) {
  const work = await workbench(cluster, {
    ...files,
    "s.sops.json": await sealed({ word: "zebra-Quartz-71", n: 7319 }),
  });
  let output = await everyOutput(work);
  output += (await work.apply([], me.env)).output;
  const old = secretTexts(await work.task());
  work.write("s.sops.json", await sealed({ word: "walrus-Jade-58", n: 8426 }));
  output += await everyOutput(work);
  output += (await work.apply([], me.env)).output;
  output += await ledgerText(cluster, work.name);
  const texts = [...old, ...secretTexts(await work.task())];
  expect(new Set(texts).size).toBe(texts.length);
  for (const text of [...texts, "zebra", "walrus"]) expect(output).not.toContain(text);
  expect(output).toContain("(sensitive)");
  return work;
}

describe("a secret from var_files stays masked through any function", () => {
  const valuesOf = ({ Env }) => Object.values<string>(Env).filter((value) => value !== "plain");

  test.concurrent("in a Go template", async () => {
    const actions = [
      ".word | b64enc",
      ".word | sha256sum",
      '.word | upper | replace "-" "_"',
      ".word | substr 2 9",
      'splitList "" .word | reverse | join "."',
      "mul .n 1001",
      '$d := dict ]][[ $_ := set $d "k" .word ]][[ $d | toJson | b32enc',
      'range splitList "" .word ]][[ printf "%x" . ]][[ end',
      '$x := "" ]][[ range splitList "-" .word ]][[ $x = print . $x ]][[ end ]][[ $x',
      'if hasPrefix "z" .word ]]first-branch[[ else ]]second-branch[[ end',
      ". | toJson | b64enc",
    ];
    const env = Object.fromEntries(actions.map((action, at) => [`V${at}`, `"[[ ${action} ]]"`]));
    const job = jobFile("web", { env: { ...env, PLAIN: '"plain"' }, top: "# [[ .word | b64enc ]]" });
    await expectNoLeak({ "web.nomad": job, "hlx.hcl": instance("web", LEVANT) }, valuesOf);
  });

  test.concurrent("in a Terraform template, and then through Nomad's own functions", async () => {
    const env = {
      A: '"${base64encode(word)}"',
      B: '"${n * 1001}"',
      C: '"%{ for c in split("", word) }${upper(c)}.%{ endfor }"',
      D: "sha1(local.inner)",
      E: "md5(var.given)",
    };
    const top = 'locals {\n  inner = "${word}"\n}\nvariable "given" {\n  default = "${word}"\n}';
    const block = instance("web", { source: '"web.tftpl"', var_files: '["s.sops.json"]' });
    await expectNoLeak({ "web.tftpl": jobFile("web", { env, top }), "hlx.hcl": block }, valuesOf);
  });

  test.concurrent("as a key, a whole argument, a list or a line of a heredoc, whose other lines stay readable", async () => {
    const task = [
      'meta {\n[[ var "word" . | sha1sum | printf "k%s" ]] = "plain"\n[[ printf "a = %q" (var "word" . | b64enc) ]]\n}',
      template('<<EOT\nlisten = [[ var "port" . ]]\nlogin [[ var "word" . | b32enc ]]\nEOT'),
      'service {\nprovider = "nomad"\nname = "web"\ntags = [[ list (var "word" . | upper) | toJson ]]\n}',
    ].join("\n");
    const files = pack("p", { word: "", n: "", port: "default = 1111" }, { "a.nomad.tpl": jobFile("web", { task }) });
    const work = await expectNoLeak(
      { ...files, "hlx.hcl": instance("web", { source: '"p"', var_files: '["s.sops.json"]' }) },
      ({ Meta, Templates, Services }) => [
        Meta.a,
        Object.keys(Meta).find((key) => key !== "a"),
        /login (\S+)/.exec(Templates[0].EmbeddedTmpl)[1],
        Services[0].Tags[0],
      ],
    );
    const { stdout } = await work.run(["plan", "--var", "port=2222"], me.env);
    expect(stdout).toMatch(/listen = 1111[\s\S]*listen = 2222/);
    expect((await work.run(["render"], me.env)).stdout).toContain("listen = 1111\nlogin (sensitive)\n");
  });

  test.concurrent.each([
    ["[[ fail .word ]]", "template"],
    ["[[ fileContents (upper .word) ]]", "template"],
    ["[[ .word | upper ]] = 1", "job-invalid"],
    ['kill_timeout = "[[ .word | upper ]]"', "job-invalid"],
    ['kill_signal = "[[ .word | upper ]]"\nresources {\nmemory = -[[ .n ]]\n}', "job-invalid"],
    ['user = file("[[ .word | upper ]]")', "file-missing"],
    ["user = var.[[ .word | upper ]]", "undeclared-input"],
  ])("in the error of %s", async (task, code) => {
    const work = await workbench(cluster, {
      "web.nomad": jobFile("web", { task }),
      "hlx.hcl": instance("web", LEVANT),
      "s.sops.json": await sealed({ word: "zebra-quartz", n: 7319 }),
    });
    expect((await work.plan([], me.env)).findings[0]).toMatchObject({ code, file: "web.nomad" });
    expect(await everyOutput(work)).not.toMatch(/zebra|quartz|7319/i);
  });
});

test("a sensitive mark, a secret-looking name and an admitted variable are masked too, even if the mark is dropped", async () => {
  const env = {
    A: '"[[ .word | b64enc ]]"',
    B: '"[[ .db_password | b64enc ]]"',
    C: '"[[ env "API_TOKEN" | b64enc ]]"',
  };
  const block = instance("web", { source: '"web.nomad"', engine: '"levant"' });
  const work = await workbench(cluster, {
    "web.nomad": jobFile("web", { env }),
    "hlx.hcl": `sensitive {\n  inputs = ["word"]\n}\n${block}`,
  });
  const run = (command: string[], n: number) =>
    work.run([...command, "--allow-env", "API_*", "--var", `word=one-${n}`, "--var", `db_password=two-${n}`], {
      API_TOKEN: `three-${n}`,
    });
  let output = (await run(["render"], 1)).output + (await run(["apply", "--yes", "--detach"], 1)).output;
  work.write("hlx.hcl", block);
  output += (await run(["plan"], 2)).output;
  expect(output).toContain("Env[A]");
  for (const text of ["one-1", "one-2", "two-1", "two-2", "three-1", "three-2"])
    expect(output).not.toContain(btoa(text));
});

describe("with no key", () => {
  test.concurrent.each([...ENGINES])(
    "%s: a quiet plan is quiet, an edit is seen, and nothing is purged by mistake",
    async (engine) => {
      const { files, settings } = showing(engine, "word");
      const block = (for_each: string) =>
        instance("web", { ...settings, for_each, job_id: "each.key", var_files: '["${each.key}.yaml.age"]' });
      const secrets = await Promise.all(
        ["a", "b", "c"].map(async (id) => [`${id}.yaml.age`, await me.age(`word: ${id}${id}\n`)]),
      );
      const work = await workbench(cluster, {
        ...files,
        ...Object.fromEntries(secrets),
        "hlx.hcl": block('["a", "b", "c"]'),
      });
      await work.apply([], me.env);
      expect((await work.task("b")).Env.VALUE).toBe("bb");
      expect(await work.plan()).toMatchObject({ code: 0, actions: [], findings: [] });

      work.write("b.yaml.age", await me.age("word: new\n"));
      expect(await work.changes()).toEqual(["update job/b"]);
      expect((await work.tryApply()).code).toBe(1);
      await work.apply([], me.env);
      expect((await work.task("b")).Env.VALUE).toBe("new");
      work.write("hlx.hcl", block('["a", "b"]'));
      work.remove("c.yaml.age");
      expect(await work.changes()).toEqual(["purge job/c"]);
    },
  );

  test("a job whose name is encrypted is known from the ledger", async () => {
    const block = instance("web", { ...LEVANT, for_each: '["a", "b"]', var_files: '["${each.key}.sops.json"]' });
    const work = await workbench(cluster, {
      "web.nomad": jobFile("[[ .name ]]", { job: "priority = [[ add .n 1 ]]" }),
      "hlx.hcl": block,
      "a.sops.json": await sealed({ name: "first", n: 1 }),
      "b.sops.json": await sealed({ name: "second", n: 2 }),
    });
    await work.apply([], me.env);
    expect(await work.plan()).toMatchObject({ code: 0, actions: [], findings: [] });
    work.write("b.sops.json", await sealed({ name: "second", n: 3 }));
    expect(await work.changes()).toEqual(["update job/second"]);
    work.write("a.sops.json", await sealed({ name: "first", n: 4 }));
    expect(await work.changes()).toEqual(["update job/first", "update job/second"]);
  });

  test("an edit to a file that only a secret leads to still ships", async () => {
    const work = await workbench(cluster, {
      "web.nomad": jobFile("web", { env: { A: '"[[ if eq .word "on" ]][[ fileContents "note.txt" ]][[ end ]]"' } }),
      "hlx.hcl": instance("web", LEVANT),
      "s.sops.json": await sealed({ word: "on" }),
      "note.txt": "one",
    });
    await work.apply([], me.env);
    expect(await work.changes([], me.env)).toEqual([]);
    work.write("note.txt", "two");
    await work.apply([], me.env);
    expect((await work.task()).Env.A).toBe("two");
  });
});

test("a template that fails only once its secrets are known purges nothing", async () => {
  const work = await workbench(cluster, {
    "web.nomad": jobFile("web", { env: { A: '"[[ div 1 .n ]]"' } }),
    "hlx.hcl": instance("web", LEVANT),
    "s.sops.json": await sealed({ n: 1 }),
  });
  await work.apply([], me.env);
  work.write("s.sops.json", await sealed({ n: 0 }));
  expect(await work.plan(["--keep-going"], me.env)).toMatchObject({ code: 1, actions: [] });
  expect((await work.tryApply(["--keep-going"], me.env)).output).toContain("web.nomad:10");
  expect((await work.job()).Stop).toBe(false);
});

test("rollback brings an instance's old secret back from git, and shows neither", async () => {
  const work = await workbench(cluster, {
    "web.nomad": jobFile("web", { env: { A: '"[[ .word | upper ]]"' } }),
    "hlx.hcl": instance("web", { ...LEVANT, for_each: '["a", "b"]', job_id: "each.key" }),
  });
  for (const word of ["zebra", "walrus"]) {
    work.write("s.sops.json", await sealed({ word }));
    await commitAll(work.dir);
    await work.apply([], me.env);
  }
  const result = await work.run(["rollback", "--yes", "--detach"], me.env);
  expect(result.code, result.output).toBe(0);
  expect(result.output).not.toMatch(/zebra|walrus/i);
  expect([(await work.task("a")).Env.A, (await work.task("b")).Env.A]).toEqual(["ZEBRA", "ZEBRA"]);
  expect((await work.run(["rollback", "--yes", "--detach"])).code).toBe(0);
  expect((await work.task("a")).Env.A).toBe("WALRUS");
});
