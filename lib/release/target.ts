import type { Address } from "../core/address.ts";
import { HlxError } from "../core/error.ts";
import type { Ledger } from "../ledger/ledger.ts";
import { type Release, type ReleasedObject, readRelease, releaseNumbers } from "../ledger/releases.ts";
import type { Client } from "../nomad/client.ts";
import { noSuchRelease } from "./history.ts";

/** What a rollback returns to. */
export interface Target {
  /** 0 stands for the state in which the first release found a project that an older hlx had set up. */
  number: number;
  /** Missing for 0. */
  release?: Release;
  /** The releases since, oldest first. */
  since: Release[];
  /** Each object that those have changed. `before` is its state at the target, and `declared` is from the latest. */
  objects: Map<Address, ReleasedObject>;
}

export async function readTarget(client: Client, ledger: Ledger, asked: number | undefined): Promise<Target> {
  const [latestNumber] = releaseNumbers(ledger);
  if (latestNumber === undefined) {
    throw new HlxError("no-release", `Project ${ledger.id.project} has no release to roll back.`, {
      hint: "Run it in the project's folder, or pass --project. Check --env too.",
    });
  }
  const mustRead = async (number: number): Promise<Release> => {
    const release = await readRelease(client, ledger, number);
    if (!release) throw noSuchRelease(ledger, number);
    return release;
  };
  const latest = await mustRead(latestNumber);
  const number = asked ?? defaultTarget(latest);
  const release = number === 0 ? undefined : await mustRead(number);
  const numbersSince = Array.from({ length: latestNumber - number }, (_, at) => number + 1 + at);
  const since = await Promise.all(numbersSince.map((each) => (each === latestNumber ? latest : mustRead(each))));
  if (number === 0 && since[0]?.ownedBefore === 0) {
    throw new HlxError("no-release", "There is nothing before release 1 to return to.", {
      hint: "To remove all that the project owns, run `hlx destroy`.",
    });
  }
  return { number, release, since, objects: objectsChangedBy(since) };
}

/** A rollback that was killed, or failed, is taken up again. Otherwise a second try would undo the first. */
function defaultTarget({ release, restores, isComplete }: Release): number {
  return restores !== undefined && !isComplete ? restores : release - 1;
}

function objectsChangedBy(releases: Release[]): Map<Address, ReleasedObject> {
  const objects = new Map<Address, ReleasedObject>();
  for (const release of releases) {
    for (const [address, later] of Object.entries(release.objects)) {
      const first = objects.get(address) ?? later;
      objects.set(address, {
        before: first.before,
        isAdopted: first.isAdopted,
        declared: later.declared,
        isUnwritten: first.isUnwritten && later.isUnwritten,
        lostData: first.lostData ?? later.lostData,
      });
    }
  }
  return objects;
}
