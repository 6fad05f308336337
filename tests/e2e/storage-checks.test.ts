import { describe, expect, test } from "bun:test";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { useCluster } from "../support/cluster.ts";
import { consumerJob, nodeJob } from "../support/csi.ts";
import { csiVolume } from "../support/csi-volumes.ts";
import { folder } from "../support/folder.ts";
import { hlx } from "../support/hlx.ts";
import { service } from "../support/jobs.ts";
import { project, runJob } from "../support/project.ts";
import { type FaultPicker, optional, startProxy } from "../support/proxy.ts";

const [JOB, VOLUME] = ["app.nomad.hcl", "data.volume.hcl"];
const ONE_WRITER = "single-node-writer";

async function validate(files: Record<string, string>) {
  return (await hlx(["validate", "--format", "json"], { cwd: folder(files).dir })).json().findings;
}

function finding(code: string, file: string, text: string, severity = "warning") {
  return expect.objectContaining({ severity, code, file, message: expect.stringContaining(text) });
}

function nfs(server: string, ...flags: string[]) {
  const more = `context {\nserver = "${server}"\nshare = "/export"\n}\nmount_options { mount_flags = ${JSON.stringify(flags)} }`;
  return { [VOLUME]: csiVolume("certs", { more }) };
}

describe("validate", () => {
  test("finds a volume in another namespace than its job, at the claim's line", async () => {
    const job = consumerJob({ volume: "certs", namespace: "edge" });
    const findings = await validate({ [JOB]: job, [VOLUME]: csiVolume("certs") });
    expect(findings).toEqual([finding("volume-namespace", JOB, 'that volume is in namespace "default"')]);
    expect(job.split("\n")[findings[0].line - 1]).toContain('volume "data"');
  });

  test("suggests the nearest volume and plugin, and is silent about what may be in the cluster", async () => {
    const plugin = { "plugin.nomad.hcl": nodeJob({ root: "/srv", id: "nfs-csi" }) };
    const files = (volume: string, id: string) => ({
      ...plugin,
      [JOB]: consumerJob({ volume }),
      [VOLUME]: csiVolume("certs", { plugin: id }),
    });
    expect(await validate(files("cert", "nfs_csi"))).toEqual([
      finding("volume-missing", JOB, 'Did you mean "certs"?'),
      finding("plugin-missing", VOLUME, 'Did you mean "nfs-csi"?'),
    ]);
    expect(await validate(files("photos", "ceph"))).toEqual([]);
  });

  test("finds an access mode that the volume lacks", async () => {
    const files = { [JOB]: consumerJob({ volume: "certs" }), [VOLUME]: csiVolume("certs", { modes: [ONE_WRITER] }) };
    expect(await validate(files)).toEqual([finding("volume-access-mode", JOB, `offers only ${ONE_WRITER}`)]);
  });

  test("finds a single-writer volume under a system job or several writers", async () => {
    const volume = { [VOLUME]: csiVolume("certs", { modes: [ONE_WRITER] }) };
    const writer = (options = {}) => consumerJob({ volume: "certs", accessMode: ONE_WRITER, ...options });
    const found = (text: string, file = JOB) => finding("volume-single-writer", file, text);
    expect(await validate({ ...volume, [JOB]: writer() })).toEqual([]);
    expect(await validate({ ...volume, [JOB]: writer({ type: "system" }) })).toEqual([found("every node")]);
    expect(await validate({ ...volume, [JOB]: writer({ count: 2 }) })).toEqual([found("count is 2")]);
    expect(await validate({ ...volume, [JOB]: writer(), "b.nomad.hcl": writer({ name: "b" }) })).toEqual([
      found("job/default/b"),
      found("job/default/consumer", "b.nomad.hcl"),
    ]);
  });

  test("refuses per_alloc in a system job", async () => {
    expect(await validate({ [JOB]: consumerJob({ volume: "certs", type: "system", perAlloc: true }) })).toEqual([
      finding("volume-per-alloc", JOB, "per_alloc in a system job", "error"),
    ]);
  });

  test("finds NFS settings that will not work on every node", async () => {
    for (const server of ["localhost", "127.0.1.1", "[::1]"])
      expect(await validate(nfs(server))).toEqual([finding("nfs-loopback", VOLUME, "that node itself")]);
    expect(await validate(nfs("nas.local"))).toEqual([finding("nfs-mdns", VOLUME, "nas.local")]);
    expect(await validate(nfs("nas.example", "hard,nfsvers=3"))).toEqual([finding("nfs-lock", VOLUME, "rpc.statd")]);
    expect(await validate(nfs("nas.example", "vers=3", "nolock"))).toEqual([]);
    expect(await validate(nfs("nas.example", "nfsvers=4.1"))).toEqual([]);
  });

  test("reports a spec that Nomad would refuse, and a key that it would drop", async () => {
    const broken = [
      [csiVolume("a", { modes: [] }), "at least one capability"],
      [csiVolume("a", { modes: ["multi-node-multi-write"] }), 'Did you mean "multi-node-multi-writer"?'],
      [csiVolume("a", { more: 'capacity_min = "lots"' }), "must be a size"],
      [csiVolume("a", { more: 'snapshot_id = "s"\nclone_id = "c"' }), "not both"],
      [csiVolume("a").replace('type = "csi"', ""), 'needs type = "csi"'],
      ['type = "host"\nname = "a"\nhost_path = "/srv"', "needs node_id"],
      ['type = "host"\nname = "a"\ncapacity_min = "1G"', "needs a capacity_max"],
    ];
    for (const [spec = "", text = ""] of broken)
      expect(await validate({ [VOLUME]: spec })).toEqual([finding("invalid", VOLUME, text, "error")]);
    expect(await validate({ [VOLUME]: csiVolume("a", { more: "mount_option {}" }) })).toEqual([
      finding("unknown-key", VOLUME, 'Did you mean "mount_options"?'),
    ]);
  });

  test("finds nothing wrong with the examples of the manual", async () => {
    const page = readFileSync(join(import.meta.dir, "../../docs/storage.md"), "utf8");
    const files = [...page.matchAll(/```hcl\n# (\S+)\n([^`]*)```/g)].map(([, name, text]) => [name, text]);
    expect(files).toHaveLength(page.split("```hcl").length - 1);
    expect(await validate(Object.fromEntries(files))).toEqual([]);
  });
});

describe("plan", () => {
  const cluster = useCluster({
    client: true,
    clientConfig: `client {\nhost_volume "media" {\npath = "${folder().dir}"\n}\n}`,
  });
  const findingsOf = async (files: Record<string, string>, through: { env: typeof cluster.env } = cluster) =>
    (await project(through, files).plan()).findings.filter(({ code }) => code !== "unplaceable");

  test("warns of a claim or a plugin that neither the folder nor the cluster has", async () => {
    expect(await findingsOf({ [JOB]: consumerJob({ volume: "photos" }), [VOLUME]: csiVolume("certs") })).toEqual([
      finding("volume-missing", JOB, "neither the folder nor the cluster has"),
      finding("plugin-missing", VOLUME, 'No job in the folder or the cluster runs CSI plugin "dirs"'),
    ]);
  });

  test("counts a static host volume as met, in any namespace, and suggests its name", async () => {
    const claiming = (source: string) => ({
      [JOB]: service("app", { namespace: "edge", group: `volume "v" {\ntype = "host"\nsource = "${source}"\n}` }),
    });
    expect(await findingsOf(claiming("media"))).toEqual([]);
    expect(await findingsOf(claiming("medai"))).toEqual([finding("volume-missing", JOB, 'Did you mean "media"?')]);
  });

  test("checks a claim against a volume that only the cluster has", async () => {
    // Nomad registers a volume as soon as its plugin has a job, running or not.
    await runJob(cluster, nodeJob({ root: folder().dir, id: "outside", nodeOnly: true }));
    const { dir } = folder({ [VOLUME]: csiVolume("theirs", { plugin: "outside", modes: [ONE_WRITER] }) });
    expect((await cluster.nomad(["volume", "register", VOLUME], { cwd: dir })).code).toBe(0);
    expect(await findingsOf({ [JOB]: consumerJob({ volume: "theirs", accessMode: ONE_WRITER }) })).toEqual([]);
    expect(await findingsOf({ [JOB]: consumerJob({ volume: "theirs" }) })).toEqual([
      finding("volume-access-mode", JOB, `offers only ${ONE_WRITER}`),
    ]);
    expect(await findingsOf({ [JOB]: consumerJob({ volume: "theirs", namespace: "edge" }) })).toEqual([
      finding("volume-namespace", JOB, 'in namespace "default"'),
    ]);
  });

  test("warns of a system job with a CSI volume before Nomad 1.4.5, with the fix and the workaround", async () => {
    const proxy = await startProxy(cluster);
    async function warningsOn(build: string, type: "system" | "service") {
      const body = JSON.stringify({ Members: [{ Status: "alive", Tags: { build } }] });
      const claimVersion: FaultPicker = ({ path }) =>
        path === "/v1/agent/members" ? { status: 200, body } : undefined;
      // The bug spares service jobs, so hlx need not ask for the version.
      proxy.fault = type === "service" ? optional(claimVersion) : claimVersion;
      const findings = await findingsOf({ [JOB]: consumerJob({ volume: "certs", type }) }, proxy);
      return findings.filter(({ code }) => code === "system-csi-bug");
    }
    expect(await warningsOn("1.4.4", "system")).toMatchObject([
      {
        message: expect.stringContaining("missing CSI Volume"),
        hint: expect.stringMatching(/1\.4\.5.*type = "service"/),
      },
    ]);
    expect(await warningsOn("1.4.4", "service")).toEqual([]);
    expect(await warningsOn("1.4.5", "system")).toEqual([]);
    await proxy.stop();
  });
});
