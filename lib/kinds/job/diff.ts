import { NANOS_PER_MS } from "../../core/duration.ts";
import type { DiffNode, FieldDiff, Job } from "../../nomad/api/jobs.ts";
import { looksSecret } from "../../secrets/mask.ts";
import { wantedOf } from "./shape.ts";

/** One changed field of a job, not yet masked. Undefined on a side means that it is not there. */
export interface FieldChange {
  path: string[];
  before?: string;
  after?: string;
  /** It follows a flag such as `--password`. */
  secret?: boolean;
}

const DURATION_FIELD = /^([A-Z]\w*)?(Time|Timeout|Deadline|Delay|Interval|Splay|Stagger|Grace|TTL|After)$/;
const UNITS = Object.entries({ h: 3_600_000, m: 60_000, s: 1000 });
const IDENTITIES = ["DestPath", "Name", "Label", "Volume"];

/** The fields that really change in Nomad's diff. Nomad also marks jobs as edited in which none does. */
export function changesIn(node: DiffNode | null | undefined, path: string[] = []): FieldChange[] {
  if (!node || node.Type === "None" || node.Name === "VersionTag") return [];
  const fields = node.Fields ?? [];
  const wholly = node.Type !== "Edited";
  const own = fields.flatMap((field): FieldChange[] => {
    const { Type, Name, Old, New } = field;
    // A block that comes or goes whole lists all its zero values too.
    if (Type === "None" || (wholly && /^(|0|false)$/.test(Old + New) && !Name.includes("["))) return [];
    // Nomad stores a task name on the checks of Connect-native services that its own plan leaves out.
    if (Name === "TaskName" && New === "" && !wholly && node.Name === "Check") return [];
    const [before, after] = [Type === "Added" ? undefined : Old, Type === "Deleted" ? undefined : New];
    return [{ path: [...path, Name], before, after, secret: followsSecretFlag(field, fields) }];
  });
  const below = (nodes: DiffNode[] | null | undefined, label: (child: DiffNode) => string): FieldChange[] =>
    (nodes ?? []).flatMap((child) => {
      const changes = changesIn(child, [...path, label(child)]);
      const isBare =
        changes.length === 0 && (child.Type === "Added" || child.Type === "Deleted") && child.Name !== "VersionTag";
      return isBare && !wholly
        ? [{ path: [...path, label(child)], [child.Type === "Added" ? "after" : "before"]: "{}" }]
        : changes;
    });
  return [
    ...own,
    ...below(
      paired(node.Objects ?? []),
      (object) => `${object.Name}${identityOf(object) ? ` "${identityOf(object)}"` : ""}`,
    ),
    ...below(node.TaskGroups, ({ Name }) => `group "${Name}"`),
    ...below(node.Tasks, ({ Name }) => `task "${Name}"`),
  ];
}

function followsSecretFlag({ Name }: FieldDiff, fields: FieldDiff[]): boolean {
  const [, list, index] = /^(.*)\[(\d+)\]$/.exec(Name) ?? [];
  const previous = list && fields.find((field) => field.Name === `${list}[${Number(index) - 1}]`);
  return Boolean(previous && [previous.Old, previous.New].some((flag) => /^-[^=\s]+$/.test(flag) && looksSecret(flag)));
}

function identityOf({ Fields }: DiffNode): string | undefined {
  const field = IDENTITIES.map((name) => Fields?.find(({ Name }) => Name === name)).find(Boolean);
  return field && (field.New || field.Old);
}

/** Nomad shows some edited blocks as one removed and one added. Joined, they can have a line diff. */
function paired(objects: DiffNode[]): DiffNode[] {
  const twin = (of: DiffNode, type: string): DiffNode | undefined =>
    objects.find(
      (each) =>
        each.Type === type && each.Name === of.Name && of.Name === "Template" && identityOf(each) === identityOf(of),
    );
  return objects.flatMap((object) => {
    if (object.Type === "Deleted" && twin(object, "Added")) return [];
    const old = object.Type === "Added" ? twin(object, "Deleted") : undefined;
    if (!old) return [object];
    const names = new Set([...(old.Fields ?? []), ...(object.Fields ?? [])].map(({ Name }) => Name));
    const Fields = [...names].map((Name) => {
      const [Old = "", New = ""] = [
        old.Fields?.find((each) => each.Name === Name)?.Old,
        object.Fields?.find((each) => each.Name === Name)?.New,
      ];
      return { Name, Old, New, Type: Old === New ? "None" : "Edited" };
    });
    return [{ ...object, Type: "Edited", Fields, Objects: [...(old.Objects ?? []), ...(object.Objects ?? [])] }];
  });
}

/** Nomad gives durations in nanoseconds. They are shown as a job file would write them, without rounding. */
export function readable(name: string, value: string | undefined): string | undefined {
  if (!DURATION_FIELD.test(name) || !/^[1-9]\d*0{6}$/.test(value ?? "")) return value;
  const ms = Number(value) / NANOS_PER_MS;
  const [unit, size] = UNITS.find(([, each]) => ms % each === 0) ?? ["ms", 1];
  return `${ms / size}${unit}`;
}

/** What a new job will run. Its every field would be noise, and the file says the rest. */
export function summaryOf(job: Job): FieldChange[] {
  const groups = (job.TaskGroups ?? []).flatMap((group) => {
    const at = `group "${group.Name}"`;
    const tasks = (group.Tasks ?? []).flatMap(({ Name, Driver, Config }) =>
      Object.entries({ Driver, image: Config?.image, command: Config?.command }).flatMap(([name, after]) =>
        typeof after === "string" ? { path: [at, `task "${Name}"`, name], after } : [],
      ),
    );
    return [{ path: [at, "Count"], after: String(wantedOf(group)) }, ...tasks];
  });
  return [{ path: ["Type"], after: job.Type ?? "service" }, ...groups];
}
