/** The parsers and the evaluator word a fault as `What is wrong; what to do`. This gives the two as sentences. */
export function sentences(fault: string): { message: string; hint: string | undefined } {
  const [what = "", ...rest] = fault.split("; ");
  const advice = rest.join("; ");
  return {
    message: withFullStop(what),
    hint: advice === "" ? undefined : withFullStop(advice.charAt(0).toUpperCase() + advice.slice(1)),
  };
}

export function withFullStop(text: string): string {
  return /[.?!]$/.test(text) ? text : `${text}.`;
}
