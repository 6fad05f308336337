import { whyUnreachable } from "../nomad/api/routes.ts";
import { about, type Check } from "./check.ts";

/** A name that collides with an endpoint. Writing such an object would act on another, or read back as another. */
export const nameReserved: Check = ({ graph }) =>
  [...graph.objects.values()].flatMap((object) => {
    const why = whyUnreachable(object.address);
    if (!why) return [];
    return about(object, "error", "name-reserved", {
      message: `hlx cannot manage ${object.address}: ${why}.`,
      hint: "Give it another name.",
    });
  });
