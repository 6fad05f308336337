import { version } from "../package.json";

// Answered before anything else loads, so that scripts can probe for hlx at no cost.
if (process.argv.length === 3 && process.argv[2] === "--version") {
  console.log(`hlx ${version}`);
} else {
  const { run } = await import("./program.ts");
  await run(process.argv.slice(2), version);
}
