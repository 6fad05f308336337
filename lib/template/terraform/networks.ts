import { isIPv4, isIPv6 } from "node:net";
import { asInteger, asString, stringList } from "../../hcl/convert.ts";
import { invalid } from "../../hcl/fault.ts";
import { type Builtin, fixed, variadic } from "../../hcl/functions/builtin.ts";
import type { Value } from "../../hcl/value.ts";

interface Network {
  /** Its first address. */
  base: bigint;
  prefix: number;
  /** 32 or 128. */
  bits: number;
}

export const NETWORK_FUNCTIONS: Record<string, Builtin> = {
  cidrhost: fixed((cidr, host) => {
    const network = parseNetwork(cidr);
    const size = sizeOf(network);
    const number = BigInt(asInteger(host));
    if (number >= size || number < -size) invalid("The network has no host of this number");
    return formatAddress(network.base + ((number + size) % size), network.bits);
  }),
  cidrnetmask: fixed((cidr) => {
    const network = parseNetwork(cidr);
    return network.bits === 32 ? formatAddress(2n ** 32n - sizeOf(network), 32) : invalid("Only IPv4 has netmasks");
  }),
  cidrsubnet: fixed((cidr, extraBits, position) => {
    const network = parseNetwork(cidr);
    const subnet = narrowed(network, extraBits);
    return formatWithin(network, { ...subnet, base: network.base + BigInt(asInteger(position)) * sizeOf(subnet) });
  }),
  cidrsubnets: variadic(1, ([cidr = null, ...extraBits]) => {
    const network = parseNetwork(cidr);
    let free = network.base;
    const allocate = (bits: Value): string => {
      const subnet = narrowed(network, bits);
      const size = sizeOf(subnet);
      const base = ((free + size - 1n) / size) * size;
      free = base + size;
      return formatWithin(network, { ...subnet, base });
    };
    return stringList(extraBits.map(allocate));
  }),
};

function sizeOf({ bits, prefix }: Network): bigint {
  return 2n ** BigInt(bits - prefix);
}

function narrowed(network: Network, extraBits: Value): Network {
  const prefix = network.prefix + asInteger(extraBits);
  return prefix > network.bits || prefix < network.prefix
    ? invalid("The prefix cannot grow so far")
    : { ...network, prefix };
}

function formatWithin(outer: Network, { base, bits, prefix }: Network): string {
  if (base < outer.base || base >= outer.base + sizeOf(outer)) invalid("The network has no room for this subnet");
  return `${formatAddress(base, bits)}/${prefix}`;
}

function parseNetwork(cidr: Value): Network {
  const [, address = "", length = ""] = /^([\da-f:.]+)\/(\d{1,3})$/i.exec(asString(cidr)) ?? [];
  const bits = isIPv4(address) ? 32 : 128;
  if ((bits === 128 && !isIPv6(address)) || Number(length) > bits) invalid("This is not a network in CIDR notation");
  const octets = (): bigint => address.split(".").reduce((sum, octet) => sum * 256n + BigInt(octet), 0n);
  const network = { base: bits === 32 ? octets() : parseIPv6(address), prefix: Number(length), bits };
  return { ...network, base: network.base - (network.base % sizeOf(network)) };
}

function parseIPv6(address: string): bigint {
  const halves = tidyIPv6(address).split("::");
  const [head = [], tail = []] = halves.map((half) => half.split(":").filter(Boolean));
  const groups = [...head, ...Array<string>(8 - head.length - tail.length).fill("0"), ...tail];
  return BigInt(`0x${groups.map((group) => group.padStart(4, "0")).join("")}`);
}

/** A URL spells its host in the canonical way: lower case, with the longest run of zeros left out. */
function tidyIPv6(address: string): string {
  return new URL(`http://[${address}]`).hostname.slice(1, -1);
}

function formatAddress(address: bigint, bits: number): string {
  const hex = address.toString(16).padStart(bits / 4, "0");
  return bits === 32 ? Buffer.from(hex, "hex").join(".") : tidyIPv6(hex.replace(/.{4}(?!$)/g, "$&:"));
}
