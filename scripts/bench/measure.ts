export interface Place {
  cwd: string;
  env: Record<string, string | undefined>;
}

export interface Sample {
  seconds: number;
  /** Processor time, on all its threads. */
  cpuSeconds: number;
  megabytes: number;
  output: string;
}

/** Runs a whole process. An exit code that is not in `codes` ends the benchmark, so that no failure is timed. */
export async function timed(command: string[], place: Place, codes: number[] = [0]): Promise<Sample> {
  const started = performance.now();
  const child = Bun.spawn(command, { ...place, stdio: ["ignore", "pipe", "pipe"] });
  const [stdout, stderr, code] = await Promise.all([child.stdout.text(), child.stderr.text(), child.exited]);
  const seconds = (performance.now() - started) / 1000;
  if (!codes.includes(code)) throw new Error(`${command.join(" ")} exited with ${code}:\n${stderr.slice(-2000)}`);
  return {
    seconds,
    cpuSeconds: Number(child.resourceUsage()?.cpuTime.total ?? 0) / 1e6,
    megabytes: (child.resourceUsage()?.maxRSS ?? 0) / 2 ** 20,
    output: stdout + stderr,
  };
}

/** The run with the median time, and the highest memory of them all. */
export async function median(runs: number, run: (index: number) => Promise<Sample>): Promise<Sample> {
  const samples: Sample[] = [];
  for (let index = 0; index < runs; index++) samples.push(await run(index));
  return medianOf(samples);
}

/** Like `median` for each of several. They take turns, so that noise falls on all alike. */
export async function inTurns<Name extends string>(
  runs: number,
  contenders: Record<Name, () => Promise<Sample>>,
): Promise<Record<Name, Sample>> {
  const all = Object.entries<() => Promise<Sample>>(contenders).map(([name, run]) => ({
    name,
    run,
    samples: [] as Sample[],
  }));
  for (let round = 0; round < runs; round++) {
    for (const { run, samples } of all) samples.push(await run());
  }
  return Object.fromEntries(all.map(({ name, samples }) => [name, medianOf(samples)])) as Record<Name, Sample>;
}

function medianOf(samples: Sample[]): Sample {
  const middle = samples.toSorted((a, b) => a.seconds - b.seconds)[Math.floor(samples.length / 2)] as Sample;
  return { ...middle, megabytes: Math.max(...samples.map(({ megabytes }) => megabytes)) };
}

/** `--debug` prints one line for each request. */
export function requestsIn({ output }: Sample): number {
  return output.match(/^debug: (GET|PUT|POST|DELETE) /gm)?.length ?? 0;
}
