import { formatDuration } from "../core/duration.ts";
import type { Suspension } from "../ledger/suspensions.ts";
import type { ObjectStatus, Status } from "../project/status.ts";
import { printable, prose, type Style, table } from "./style.ts";

export function describeSuspension({ glob, who, until, reason }: Suspension): string {
  const end = until ? `for another ${formatDuration(Date.parse(until) - Date.now())}` : "until resumed";
  return `${glob === "*" ? "The whole project" : glob} is suspended ${end}, by ${who}${reason ? `: ${reason}` : "."}`;
}

export function renderStatus({ objects, suspensions, lock }: Status, style: Style): string[] {
  const sync = ({ sync: word, suspended }: ObjectStatus): string =>
    (word === "synced" ? style.green : word === "error" ? style.red : style.yellow)(word) +
    (suspended ? ", suspended" : "");
  const health = ({ health: state, reason = "" }: ObjectStatus): string => {
    if (!state) return "";
    const word = {
      ready: style.green("healthy"),
      waiting: style.yellow("waiting"),
      "needs-person": style.yellow("needs you"),
      failed: style.red("failed"),
    }[state];
    return `${word} ${style.dim(printable(`(${reason.replace(/\.$/, "")})`))}`;
  };
  const rows = objects.map((object) => [printable(object.address), sync(object), health(object)]);
  const remarks = [...suspensions.map(describeSuspension), ...(lock ? [`The lock is held by ${lock}.`] : [])];
  return [
    ...(rows.length > 0
      ? table([["OBJECT", "SYNC", "HEALTH"].map(style.dim), ...rows])
      : ["The folder declares nothing, and the project owns nothing."]),
    ...(remarks.length > 0 ? ["", ...remarks.flatMap((remark) => prose(remark, "", style))] : []),
  ];
}
