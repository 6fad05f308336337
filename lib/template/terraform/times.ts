import { asString } from "../../hcl/convert.ts";
import { invalid } from "../../hcl/fault.ts";
import { type Builtin, fixed } from "../../hcl/functions/builtin.ts";
import type { Value } from "../../hcl/value.ts";
import { parseDuration } from "../go/duration.ts";
import { GoTime, RFC_3339 } from "../go/time.ts";
import { parseLayout } from "../go/time-layout.ts";

/** Terraform's verbs for a date, each as a Go layout. */
const LAYOUTS = new Map(
  Object.entries({
    ...{ YYYY: "2006", YY: "06", MMMM: "January", MMM: "Jan", MM: "01", M: "1", DD: "02", D: "2" },
    ...{
      EEEE: "Monday",
      EEE: "Mon",
      hh: "15",
      HH: "03",
      H: "3",
      AA: "PM",
      aa: "pm",
      mm: "04",
      m: "4",
      ss: "05",
      s: "5",
    },
    ...{ ZZZZZ: "-07:00", ZZZZ: "-0700", ZZZ: "MST", Z: "Z07:00" },
  }),
);

const timestamp: Builtin = {
  min: 0,
  max: 0,
  looks: "deep",
  run(_, run) {
    run.volatile ||= !run.untaken;
    return GoTime.now().format(RFC_3339);
  },
};

export const TIME_FUNCTIONS: Record<string, Builtin> = {
  timestamp,
  plantimestamp: timestamp,
  timeadd: fixed((time, duration) =>
    parseTime(time)
      .plus(parseDuration(asString(duration)) ?? invalid("This is not a duration"))
      .format(RFC_3339),
  ),
  timecmp: fixed((left, right) => Math.sign(Number(parseTime(left).instant - parseTime(right).instant))),
  formatdate: fixed((format, given) => {
    const time = parseTime(given);
    return asString(format).replace(/''|'(?:[^']|'')*'?|([A-Za-z])\1*/g, (verb) => {
      if (verb === "''") return "'";
      if (verb.startsWith("'")) return verb.slice(1, -1).replaceAll("''", "'");
      if (verb === "h") return String(time.clock.date.getUTCHours());
      return time.format(LAYOUTS.get(verb) ?? invalid("The format has a verb that is not known"));
    });
  }),
};

function parseTime(text: Value): GoTime {
  const { instant, offset } = parseLayout(RFC_3339, asString(text)) ?? invalid("This is not an RFC 3339 timestamp");
  return new GoTime(instant, () => ({ offset, abbreviation: offset === 0 ? "UTC" : "" }));
}
