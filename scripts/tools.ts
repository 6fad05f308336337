// Finds the programs that the tests check hlx against, installing those that are absent.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { cachePath } from "../lib/core/cache.ts";
import { installFile } from "../lib/sandbox/cache.ts";
import { installFromConda } from "../lib/sandbox/conda.ts";

/** Each program's package. The conda-forge ones are single Go binaries, so they run from anywhere. */
const PACKAGES = {
  sops: { conda: "go-sops" },
  age: { conda: "age" },
  "age-keygen": { conda: "age" },
  actionlint: { conda: "actionlint" },
  tofu: { conda: "opentofu" },
  "ansible-vault": { debian: "ansible-core" },
  sshd: { debian: "openssh-server" },
  ssh: { debian: "openssh-client" },
  "ssh-add": { debian: "openssh-client" },
  "ssh-agent": { debian: "openssh-client" },
  "ssh-keygen": { debian: "openssh-client" },
  tmux: { debian: "tmux" },
  zsh: { debian: "zsh" },
  fish: { debian: "fish" },
  bash: { debian: "bash" },
  curl: { debian: "curl" },
  git: { debian: "git" },
  openssl: { debian: "openssl" },
  ps: { debian: "procps" },
  node: { debian: "nodejs" },
  npm: { debian: "npm" },
  "systemd-analyze": { debian: "systemd" },
} satisfies Record<string, { conda: string } | { debian: string }>;

export type Tool = keyof typeof PACKAGES;

/** The path of a program. One that cannot be installed is an error, so that no test passes by being skipped. */
export async function tool(name: Tool): Promise<string> {
  if (!find(name)) await installTools([name]);
  const path = find(name);
  if (!path) throw new Error(`${name} is still missing after installing its package`);
  return path;
}

/** Where Debian puts Go's libraries. */
export const GO_LIBRARIES = "/usr/share/gocode";
const DEBIAN_GO = "/usr/lib/go/bin/go";
/** The packages of the template oracle, each with a path that it installs. */
const GO_PACKAGES = {
  "golang-go": DEBIAN_GO,
  "golang-github-masterminds-sprig-dev": `${GO_LIBRARIES}/src/github.com/Masterminds/sprig`,
  "golang-github-hashicorp-hcl-v2-dev": `${GO_LIBRARIES}/src/github.com/hashicorp/hcl/v2`,
  "golang-gopkg-yaml.v2-dev": `${GO_LIBRARIES}/src/gopkg.in/yaml.v2`,
};

/** Debian's Go, which goes with Debian's Sprig. Another Go on PATH is passed over. */
export async function goTool(): Promise<string> {
  const missing = Object.entries(GO_PACKAGES).filter(([, path]) => !existsSync(path));
  if (missing.length > 0) await installDebian(missing.map(([name]) => name));
  return DEBIAN_GO;
}

export async function installTools(names: Tool[] = Object.keys(PACKAGES) as Tool[]): Promise<void> {
  const debian = new Set<string>();
  for (const name of names.filter((name) => !find(name))) {
    const source = PACKAGES[name];
    if (!source) throw new Error(`${name} is not installed, and scripts/tools.ts names no package for it`);
    if ("debian" in source) debian.add(source.debian);
    else await installConda(name, source.conda);
  }
  if (debian.size > 0) await installDebian([...debian]);
}

function find(name: Tool): string | null {
  const cached = cachePath("tools", name);
  return Bun.which(name, { PATH: `${process.env.PATH}:/usr/sbin` }) ?? (existsSync(cached) ? cached : null);
}

async function installConda(name: Tool, spec: string): Promise<void> {
  const micromamba = Bun.which("micromamba");
  if (!micromamba) throw new Error(`The tests need ${name}. Put it on PATH, or install micromamba to have it fetched.`);
  console.error(`Installing ${name} from conda-forge`);
  await installFile(cachePath("tools", name), async (scratch) =>
    join(await installFromConda(micromamba, spec, scratch), name),
  );
}

async function installDebian(packages: string[]): Promise<void> {
  if (process.getuid?.() !== 0 || !Bun.which("apt-get")) {
    throw new Error(`The tests need these packages (by their Debian names). Install them: ${packages.join(" ")}`);
  }
  console.error(`Installing ${packages.join(", ")} with apt-get`);
  // A failed update is not fatal: another process may be updating, or the lists may be fresh enough.
  await aptGet(["update"]);
  const failure = await aptGet(["install", "--yes", "--no-install-recommends", ...packages]);
  if (failure !== undefined) throw new Error(`apt-get could not install ${packages.join(", ")}:\n${failure}`);
}

async function aptGet(args: string[]): Promise<string | undefined> {
  const child = Bun.spawn(["apt-get", "-qq", "-o", "DPkg::Lock::Timeout=300", ...args], {
    env: { ...process.env, DEBIAN_FRONTEND: "noninteractive" },
    stdio: ["ignore", "ignore", "pipe"],
  });
  const [complaint, code] = await Promise.all([child.stderr.text(), child.exited]);
  return code === 0 ? undefined : complaint;
}
