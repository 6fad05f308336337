// Runs Biome, then the type checker. Arguments go to Biome: `npm run lint -- --write` fixes what it can.
import { $ } from "zx";
import { ROOT } from "./build.ts";

// Both start through a JavaScript wrapper, which Bun runs so that Node is not needed.
const run = $({ cwd: ROOT, stdio: "inherit", nothrow: true });
const biome = await run`${process.execPath} node_modules/.bin/biome check --error-on-warnings ${Bun.argv.slice(2)}`;
const types = await run`${process.execPath} node_modules/.bin/tsc`;
process.exitCode = biome.ok && types.ok ? 0 : 1;
