import { formatDuration } from "../core/duration.ts";
import type { Suspension } from "../ledger/suspensions.ts";
import type { ObjectStatus, Status } from "../project/status.ts";
import { describePin } from "./pins.ts";
import { printable, prose, type Style, table } from "./style.ts";

export function describeSuspension({ glob, who, until, reason }: Suspension): string {
  const end = until ? `for another ${formatDuration(Date.parse(until) - Date.now())}` : "until resumed";
  return `${glob === "*" ? "The whole project" : glob} is suspended ${end}, by ${who}${reason ? `: ${reason}` : "."}`;
}

export function renderStatus({ objects, suspensions, pins, lock }: Status, style: Style): string[] {
  const sync = ({ sync: word, suspended }: ObjectStatus): string => {
    const note = suspended ? ", suspended" : "";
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
    ...pins.map(describePin),
    ...(lock ? [`The lock is held by ${lock}.`] : []),
  ];
  return [
    ...(rows.length > 0 ? [head, ...explained] : ["The folder declares nothing, and the project owns nothing."]),
    ...(remarks.length > 0 ? ["", ...remarks.flatMap((remark) => prose(remark, "", style))] : []),
  ];
}
