// `npm install --global git+…` breaks for a package that has a build script: npm runs a nested global install over
// the one under way. So package.json leaves `build` empty and works in `prebuild`. Bun skips both, and runs this file.
const { exitCode } = Bun.spawnSync(["sh", `${import.meta.dir}/scripts/setup.sh`, "build"], {
  stdio: ["inherit", "inherit", "inherit"],
});
process.exit(exitCode);
