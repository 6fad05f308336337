import { expect, test } from "bun:test";
import { join } from "node:path";
import { knownKeys } from "../../lib/nomad/ssh/known-hosts.ts";
import { labelOf, parseDestination, Router } from "../../lib/nomad/ssh/route.ts";
import { folder } from "../support/folder.ts";

function route(config: string, ...hops: string[]) {
  const { dir } = folder({ ".ssh/config": config });
  const router = new Router({ HOME: dir, USER: "me" }, undefined, join(dir, "system"));
  return router.route(hops.map((hop) => parseDestination(hop, "a test"))).map(labelOf);
}

test.each(["", "-oProxyCommand=x", "a b", "../etc", "a/b@host", "host:0", "host:70000", "::1", "%d"])(
  "%p is not a hop",
  (text) => expect(() => parseDestination(text, "a test")).toThrow("is not an SSH host"),
);

test("the first value wins, and what is written in the hop beats it", () => {
  const config = "Host *.lab !db.lab\n User lab # why\n Port 2\nHost *\n User 'other'";
  expect(route(config, "a.lab", "db.lab", "ada@b.lab:3", "[::1]:4")).toEqual([
    "lab@a.lab:2",
    "other@db.lab:22",
    "ada@b.lab:3",
    "other@[::1]:4",
  ]);
});

test("Match host sees the HostName, and originalhost the alias", () => {
  const config = "Host a\n HostName %h.lab\nMatch host *.lab !user root\n Port 2\nMatch originalhost *.lab\n User x";
  expect(route(config, "a", "root@a")).toEqual(["a (me@a.lab:2)", "a (root@a.lab:22)"]);
});

test("ProxyJump nests, shuts out a later ProxyCommand, and counts only for the first hop", () => {
  const config = "Host c\n ProxyJump b\n ProxyCommand x\nHost b\n ProxyJump ada@a:2";
  expect(route(config, "c")).toEqual(["ada@a:2", "me@b:22", "me@c:22"]);
  expect(route(config, "z", "c")).toEqual(["me@z:22", "me@c:22"]);
});

test("loops are errors", () => {
  expect(() => route("ProxyJump gate", "a")).toThrow("more than 10 hops");
  expect(() => route("Include config", "a")).toThrow("included without end");
});

test("a known_hosts line counts only for the hosts and the port that it names", () => {
  const lines = ["*.lab,!db.lab", "[a.lab]:2", "#a.lab", "A.LAB"].map((hosts, at) => `${hosts} type${at} AAAA`);
  const knownHostsFiles = [join(folder({ known: lines.join("\r\n") }).dir, "known")];
  const types = (knownAs: string) => knownKeys({ knownAs, knownHostsFiles }).map(({ type }) => type);
  expect(["a.lab", "db.lab", "[a.lab]:2"].map(types)).toEqual([["type0", "type3"], [], ["type1"]]);
});

test("as in OpenSSH, case counts in Host and Match user, and not in Match host", () => {
  const config = "Host Gate\n Port 2\nMatch host GATE\n User ada\nMatch user Ada\n Port 3";
  expect(route(config, "Gate", "gate")).toEqual(["ada@gate:2", "ada@gate:22"]);
});
