import { HlxError } from "../core/error.ts";
import { bufferOf } from "../secrets/text.ts";

/** What tools that keep a file's content elsewhere leave in its place. */
const STAND_INS = [
  {
    start: /^version https:\/\/(git-lfs|hawser)\.github\.com\/spec\/v1\r?\n(ext-.*\r?\n)*oid sha256:/,
    firstBytes: ["ve"],
    what: "a Git LFS pointer",
    hint: "Install Git LFS and run `git lfs pull`. In GitHub Actions, give the checkout step `lfs: true`.",
  },
  {
    start: /^(\/|(\.\.\/)*\.git\/)annex\/objects\/\S+\s*$/,
    firstBytes: ["/a", "..", ".g"],
    what: "a git-annex pointer",
    hint: "Run `git annex get`.",
  },
  { start: /^#\$# git-fat [0-9a-f]{40}/, firstBytes: ["#$"], what: "a git-fat pointer", hint: "Run `git fat pull`." },
  { start: /^\0GITCRYPT\0/, firstBytes: ["\0G"], what: "still locked by git-crypt", hint: "Run `git-crypt unlock`." },
];
const FIRST_BYTES = new Set(STAND_INS.flatMap(({ firstBytes }) => firstBytes));

/** Throws if a file's bytes only stand in for its content. */
export function refuseStandIn(file: string, bytes: Uint8Array): void {
  if (!FIRST_BYTES.has(String.fromCharCode(bytes[0] ?? 0, bytes[1] ?? 0))) return;
  const start = bufferOf(bytes).toString("latin1", 0, 1024);
  const found = STAND_INS.find((each) => each.start.test(start));
  if (found) throw new HlxError("stand-in", `${file} is ${found.what}, not its real content.`, { hint: found.hint });
}
