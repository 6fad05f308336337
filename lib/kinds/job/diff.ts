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
/** The fields that tell a block from others of its type, in order of preference. */
const IDENTITIES = ["DestPath", "Name", "Label", "Volume"];

/** The fields that really change in Nomad's diff. Nomad also marks jobs as edited in which none does. */
export function changesIn(node: DiffNode | null | undefined, path: string[] = []): FieldChange[] {
  if (!node || node.Type === "None" || node.Name === "VersionTag") return [];
  const fields = node.Fields ?? [];
  const isAddedOrDeleted = node.Type !== "Edited";
  const own = fields
    .filter((field) => isRealChange(field, node))
    .map((field): FieldChange => {
      const before = field.Type === "Added" ? undefined : field.Old;
      const after = field.Type === "Deleted" ? undefined : field.New;
      return { path: [...path, field.Name], before, after, secret: followsSecretFlag(field, fields) };
    });
  const changesInChild = (child: DiffNode, label: string): FieldChange[] => {
    const childPath = [...path, label];
    const changes = changesIn(child, childPath);
    if (changes.length > 0 || isAddedOrDeleted || child.Name === "VersionTag") return changes;
    // A block that sets nothing still counts when it comes or goes.
    if (child.Type === "Added") return [{ path: childPath, after: "{}" }];
    return child.Type === "Deleted" ? [{ path: childPath, before: "{}" }] : [];
  };
  return [
    ...own,
    ...withTemplatesPaired(node.Objects ?? []).flatMap((object) => changesInChild(object, labelOf(object))),
    ...(node.TaskGroups ?? []).flatMap((group) => changesInChild(group, `group "${group.Name}"`)),
    ...(node.Tasks ?? []).flatMap((task) => changesInChild(task, `task "${task.Name}"`)),
  ];
}

function isRealChange({ Type, Name, Old, New }: FieldDiff, block: DiffNode): boolean {
  if (Type === "None") return false;
  if (block.Type === "Edited") {
    // Nomad stores a task name on the checks of Connect-native services that its own plan leaves out.
    return !(block.Name === "Check" && Name === "TaskName" && New === "");
  }
  // A block that comes or goes whole lists all its zero values too. In a map or a list, someone wrote them.
  const isZero = /^(|0|false)$/.test(Old + New);
  return !isZero || Name.includes("[");
}

function labelOf(object: DiffNode): string {
  const identity = identityOf(object);
  return identity ? `${object.Name} "${identity}"` : String(object.Name);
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

/** Nomad shows an edited template as one deleted and one added. Joined, they can have a line diff. */
function withTemplatesPaired(objects: DiffNode[]): DiffNode[] {
  const templates = objects.filter(({ Name }) => Name === "Template");
  const counterpartOf = (template: DiffNode, type: string): DiffNode | undefined =>
    templates.find((other) => other.Type === type && identityOf(other) === identityOf(template));
  return objects.flatMap((object) => {
    if (object.Name !== "Template") return [object];
    if (object.Type === "Deleted" && counterpartOf(object, "Added")) return [];
    const deleted = object.Type === "Added" ? counterpartOf(object, "Deleted") : undefined;
    return [deleted ? asOneEdit(deleted, object) : object];
  });
}

function asOneEdit(deleted: DiffNode, added: DiffNode): DiffNode {
  const names = new Set([...(deleted.Fields ?? []), ...(added.Fields ?? [])].map(({ Name }) => Name));
  const Fields = [...names].map((Name) => {
    const Old = deleted.Fields?.find((each) => each.Name === Name)?.Old ?? "";
    const New = added.Fields?.find((each) => each.Name === Name)?.New ?? "";
    return { Name, Old, New, Type: Old === New ? "None" : "Edited" };
  });
  return { ...added, Type: "Edited", Fields, Objects: [...(deleted.Objects ?? []), ...(added.Objects ?? [])] };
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
