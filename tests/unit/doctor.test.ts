import { expect, test } from "bun:test";
import { nfsScript } from "../../lib/doctor/nfs-script.ts";
import { healthOf } from "../../lib/doctor/plugins.ts";
import { bugsIn, KNOWN_BUGS } from "../../lib/nomad/known-bugs.ts";

test("the drain bug is in the versions that have drain_on_shutdown and lack the fix", () => {
  const versions = ["1.5.3", "1.5.4", "1.8.0+ent", "1.8.1", "1.10.5", "1.11.0", "1.11.1"];
  const affected = versions.filter((each) => bugsIn(each).some(({ code }) => code === "drain-on-shutdown-bug"));
  expect(affected).toEqual(["1.5.4", "1.8.0+ent", "1.11.0"]);
});

test("the manual lists every known bug", async () => {
  const manual = await Bun.file(new URL("../../docs/doctor.md", import.meta.url)).text();
  for (const { code } of KNOWN_BUGS) expect(manual).toMatch(new RegExp(`\\| \`${code}\` +\\|`));
});

test("a server that looks like an option reaches no program", () => {
  expect(nfsScript([{ server: "--service=x", port: 2049 }])).not.toContain("--service");
});

test("an unhealthy plugin is told by node, with those that have not registered", () => {
  const instance = (Healthy: boolean) => ({ AllocID: "", Healthy, HealthDescription: "probe failed" });
  const counts = { ControllersHealthy: 0, ControllersExpected: 0, NodesHealthy: 1, NodesExpected: 3 };
  const Nodes = { a: instance(true), b: instance(false) };
  const plugin = { ID: "nfs", ...counts, Controllers: null, Nodes, Allocations: null };
  expect(healthOf(plugin, new Map([["b", "pi-2"]])).message).toBe(
    'CSI plugin "nfs": its node plugin on pi-2 is unhealthy (probe failed) and only 2 of 3 node plugins have registered.',
  );
});
