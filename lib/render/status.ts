import { formatDuration } from "../core/duration.ts";
import { count } from "../core/words.ts";
import type { Suspension } from "../ledger/suspensions.ts";
import type { ObjectStatus, Status } from "../project/status.ts";
import { describePin } from "./pins.ts";
import { printable, prose, type Style, table } from "./style.ts";

export function describeSuspension({ glob, who, until, reason }: Suspension): string {
  const end = until ? `for another ${formatDuration(Date.parse(until) - Date.now())}` : "until resumed";
  return `${glob === "*" ? "The whole project" : glob} is suspended ${end}, by ${who}${reason ? `: ${reason}` : "."}`;
}

function describeHolds(objects: ObjectStatus[]): string[] {
  const until = "until the files change, or `hlx resume` is run";
  const rolledBack = Map.groupBy(objects, ({ rolled_back_to }) => rolled_back_to);
  rolledBack.delete(undefined);
  const undone = objects.filter((object) => object.undone).length;
  return [
    ...[...rolledBack].map(
      ([to, { length }]) => `Rolled back to release ${to}: reconcile leaves ${count(length, "object")} alone ${until}.`,
    ),
    ...(undone > 0 ? [`Undone by --atomic: reconcile does not try ${count(undone, "change")} again ${until}.`] : []),
  ];
}

export function renderStatus({ objects, suspensions, pins, lock }: Status, style: Style): string[] {
  const sync = ({ sync: word, suspended, rolled_back_to, undone }: ObjectStatus): string => {
    const notes = [suspended && "suspended", rolled_back_to !== undefined && "rolled back", undone && "undone"];
    const note = notes.map((each) => (each ? `, ${each}` : "")).join("");
    if (word === "synced") return style.green(word) + note;
    return (word === "error" ? style.red(word) : style.yellow(word)) + note;
  };
  const health = ({ health: state }: ObjectStatus): string => {
    if (!state) return "";
    return {
      ready: style.green("healthy"),
      waiting: style.yellow("waiting"),
      "needs-person": style.yellow("needs you"),
      failed: style.red("failed"),
    }[state];
  };
  const rows = objects.map((object) => [printable(object.address), sync(object), health(object)]);
  const [head = "", ...lines] = table([["OBJECT", "SYNC", "HEALTH"].map(style.dim), ...rows]);
  const explained = lines.flatMap((line, index) => {
    const reason = objects[index]?.reason?.replace(/\.$/, "");
    if (!reason) return line;
    const whole = `${line} ${style.dim(printable(`(${reason})`))}`;
    return Bun.stringWidth(whole) <= (style.width ?? Number.POSITIVE_INFINITY)
      ? whole
      : [line, ...prose(reason, "  ", style).map(style.dim)];
  });
  const remarks = [
    ...suspensions.map(describeSuspension),
    ...describeHolds(objects),
    ...pins.map(describePin),
    ...(lock ? [`The lock is held by ${lock}.`] : []),
  ];
  return [
    ...(rows.length > 0 ? [head, ...explained] : ["The folder declares nothing, and the project owns nothing."]),
    ...(remarks.length > 0 ? ["", ...remarks.flatMap((remark) => prose(remark, "", style))] : []),
  ];
}
