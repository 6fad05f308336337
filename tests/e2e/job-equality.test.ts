// A property: hlx plans an update exactly when registering the file would make Nomad store something else.
// HLX_TEST_SEED and HLX_TEST_EDITS choose other edits, and more of them.
import { expect, test } from "bun:test";
import { mapLimited } from "../../lib/core/concurrency.ts";
import { useCluster } from "../support/cluster.ts";
import { type Mutant, mutateHcl, mutateJson, type Random } from "../support/model/mutate.ts";
import { richJob } from "../support/model/rich-job.ts";
import { project } from "../support/project.ts";
import { seeded } from "../support/seeded.ts";

const SEED = Number(process.env.HLX_TEST_SEED ?? 1);
const EDITS = Number(process.env.HLX_TEST_EDITS ?? 60);

// With no scheduler, the server spends its time on the test's requests.
const cluster = useCluster({ serverConfig: "server {\n  num_schedulers = 0\n}" });

const parse = (JobHCL: string, Canonicalize = false) => cluster.api("POST", "/v1/jobs/parse", { JobHCL, Canonicalize });

interface Case {
  name: string;
  file: string;
  what: string;
  original: string;
  edited: string;
}

type Side = "original" | "edited";

interface Form {
  extension: string;
  make(name: string, random: Random): Promise<{ original: string; mutant: Mutant }>;
}

const json = (defaults: boolean): Form => ({
  extension: "json",
  async make(name, random) {
    const Job = await parse(richJob(name), defaults);
    return { original: JSON.stringify({ Job }), mutant: mutateJson(Job, random) };
  },
});

const FORMS: Record<string, Form> = {
  hcl: {
    extension: "hcl",
    make: async (name, random) => ({ original: richJob(name), mutant: mutateHcl(richJob(name), random) }),
  },
  json: json(false),
  "json-with-defaults": json(true),
};

async function jobIn(text: string) {
  return text.startsWith("{") ? JSON.parse(text).Job : await parse(text);
}

/** Why Nomad would not take a job, if it would not. */
async function refusalOf(text: string): Promise<unknown> {
  try {
    const Job = await jobIn(text);
    await cluster.api("POST", `/v1/job/${Job.ID}/plan`, { Job });
    return undefined;
  } catch (error) {
    return error;
  }
}

async function casesOf(label: string, { extension, make }: Form): Promise<Case[]> {
  const random = seeded(SEED);
  const cases: Case[] = [];
  for (let attempt = 0; cases.length < EDITS; attempt++) {
    const name = `${label}-${cases.length}`;
    const { original, mutant } = await make(name, random);
    const refusal = await refusalOf(mutant.text);
    if (refusal && attempt > EDITS * 5) throw refusal;
    if (!refusal)
      cases.push({ name, file: `${name}.nomad.${extension}`, what: mutant.what, original, edited: mutant.text });
  }
  return cases;
}

const BOOKKEEPING = /^(Version|SubmitTime|Status|Stable|(Create|Modify|JobModify)Index)$/;

/** What Nomad holds of a job. Its version is no guide: with a scaling block, every register moves it. */
async function stored(name: string) {
  const isNoise = (key: string, value: unknown) =>
    BOOKKEEPING.test(key) || (key === "ID" && /^[\da-f-]{36}$/.test(`${value}`));
  const job = await cluster.get(`/v1/job/${name}`);
  // Older versions turn an empty list into null at some later time.
  const settled = (value: unknown) => (Array.isArray(value) && value.length === 0 ? null : value);
  return JSON.parse(JSON.stringify(job, (key, value) => (isNoise(key, value) ? undefined : settled(value))));
}

async function registerByHand(text: string) {
  const Job = await jobIn(text);
  await cluster.api("POST", "/v1/jobs", { Job });
  return stored(Job.ID);
}

test.each(Object.entries(FORMS))(
  "a job in %s is updated exactly when Nomad would store something else",
  async (label, form) => {
    const cases = await casesOf(label, form);
    const app = project(cluster);
    const checkOut = (side: Side) => {
      for (const each of cases) app.write(each.file, each[side]);
    };
    checkOut("original");
    // The policy for an older Nomad has no plan-job.
    const policy = (await app.must(["token", "policy", "plan", "--nomad-version", "1.4.9"])).stdout;
    const tokens = { management: cluster.token, "read-only": await cluster.tokenFor(policy) };

    /** For each situation and token, the changes that hlx planned. */
    const plans = new Map<string, Map<string, unknown>>();
    const plan = async (situation: string, side: Side) => {
      checkOut(side);
      for (const [who, NOMAD_TOKEN] of Object.entries(tokens)) {
        const { changes } = (await app.must(["plan", "--format", "json"], { env: { NOMAD_TOKEN } })).json();
        const updates = changes.filter(({ action }) => action !== "adopt");
        plans.set(`${situation}, ${who}`, new Map(updates.map(({ address, diff }) => [address.split("/")[2], diff])));
      }
    };

    const originals = await mapLimited(cases, 4, ({ original }) => registerByHand(original));
    await plan("adopting with an edited file", "edited");
    checkOut("original");
    expect(await app.changes()).toEqual(cases.map(({ name }) => `adopt job/default/${name}`).sort());
    await app.submit();
    await plan("an edit to the file", "edited");
    const edits = await mapLimited(cases, 4, ({ edited }) => registerByHand(edited));
    await plan("an edit by hand", "original");
    for (const { Path } of await cluster.get(`/v1/vars?prefix=hlx/${app.name}/`))
      await cluster.api("DELETE", `/v1/var/${Path}`);
    await plan("adopting an edited job", "original");

    const differs = cases.map((_, at) => !Bun.deepEquals(originals[at], edits[at]));
    const wrong = [...plans].flatMap(([situation, updates]) =>
      cases.flatMap(({ name, what }, at) => {
        if (updates.has(name) === differs[at]) return [];
        return `${situation}: ${what}: ${differs[at] ? "missed" : `planned ${JSON.stringify(updates.get(name))}`}`;
      }),
    );
    expect(wrong, `with HLX_TEST_SEED=${SEED}`).toEqual([]);
    expect(new Set(differs)).toEqual(new Set([true, false]));

    await app.submit();
    expect(await mapLimited(cases, 4, ({ name }) => stored(name))).toEqual(originals);
  },
  300_000,
);
