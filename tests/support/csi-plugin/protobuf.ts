// Just enough of the protocol buffers wire format for CSI, which uses only varints and length-prefixed fields.

type Value = number | string | Buffer | Fields;

/** A message by field number. An array is a repeated field. */
export interface Fields {
  [field: number]: Value | Value[];
}

export function encode(fields: Fields): Buffer {
  const parts: Buffer[] = [];
  for (const [field, values] of Object.entries(fields)) {
    for (const value of [values].flat()) {
      if (typeof value === "number") {
        parts.push(varint(Number(field) * 8), varint(value));
      } else {
        const bytes = typeof value === "string" || Buffer.isBuffer(value) ? Buffer.from(value) : encode(value);
        parts.push(varint(Number(field) * 8 + 2), varint(bytes.length), bytes);
      }
    }
  }
  return Buffer.concat(parts);
}

export function mapEntries(map: Record<string, string>): Fields[] {
  return Object.entries(map).map(([key, value]) => ({ 1: key, 2: value }));
}

// Arithmetic, not shifts: capacities do not fit in 32 bits.
function varint(value: number) {
  const bytes = [];
  let rest = value;
  for (; rest >= 128; rest = Math.floor(rest / 128)) bytes.push((rest % 128) + 128);
  return Buffer.from([...bytes, rest]);
}

export class Message {
  private readonly numbers = new Map<number, number>();
  private readonly chunks = new Map<number, Buffer[]>();

  constructor(bytes: Buffer = Buffer.alloc(0)) {
    let at = 0;
    const next = () => {
      let value = 0;
      for (let scale = 1; ; scale *= 128) {
        const byte = bytes.readUInt8(at++);
        value += (byte % 128) * scale;
        if (byte < 128) return value;
      }
    };
    while (at < bytes.length) {
      const [tag, value] = [next(), next()];
      if (tag % 8 === 0) {
        this.numbers.set(tag >> 3, value);
      } else {
        this.chunks.set(tag >> 3, [...this.all(tag >> 3), bytes.subarray(at, at + value)]);
        at += value;
      }
    }
  }

  all(field: number) {
    return this.chunks.get(field) ?? [];
  }

  number(field: number) {
    return this.numbers.get(field) ?? 0;
  }

  string(field: number) {
    return this.all(field)[0]?.toString() ?? "";
  }

  message(field: number) {
    return new Message(this.all(field)[0]);
  }

  map(field: number) {
    const entries = this.all(field).map((bytes) => new Message(bytes));
    return Object.fromEntries(entries.map((entry) => [entry.string(1), entry.string(2)]));
  }
}
