import { whyUnreachable } from "../nomad/api/routes.ts";
import { about, type Check } from "./check.ts";

/** A name that collides with an endpoint. Writing such an object would act on another, or read back as another. */
export const nameReserved: Check = ({ graph }) =>
  [...graph.objects.values()]
    .filter(({ address }) => whyUnreachable(address))
    .map((object) =>
      about(object, "error", "name-reserved", {
        message: `hlx cannot manage ${object.address}: ${whyUnreachable(object.address)}.`,
        hint: "Give it another name.",
      }),
    );
