import { kindOf, nameOf } from "../core/address.ts";
import { didYouMean } from "../core/words.ts";
import { about, type Check } from "./check.ts";

/** Only a plan can tell that a policy or role exists nowhere. Without a cluster, a near miss is the best sign. */
export const referenceMisspelt: Check = ({ graph, survey }) => {
  const objects = survey ? [] : [...graph.objects.values()];
  return objects.flatMap((object) =>
    object.needs.flatMap(({ key, must, line }) => {
      if (!must || graph.objects.has(key)) return [];
      const suggestion = didYouMean(
        nameOf(key),
        objects.flatMap(({ address }) => (kindOf(address) === kindOf(key) ? nameOf(address) : [])),
      );
      const message = `${object.address} refers to ${key}, which the folder does not declare.${suggestion}`;
      return suggestion ? about(object, "warning", "missing-reference", { line, message }) : [];
    }),
  );
};
