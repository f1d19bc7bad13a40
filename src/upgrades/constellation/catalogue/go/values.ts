import type { Syntax } from './syntax.js';

export type Value = null | boolean | number | string | Value[] | GoMap | Struct | Unknown | Results | Callable;
export type GoMap = Map<string, Value>;
export type Callable = (...args: Value[]) => Value;

export class Struct {
  constructor(
    readonly name: string,
    readonly fields: Map<string, Value>,
    /** Absent for a type whose package is not read. A field that such a struct lacks is unknown. */
    readonly declared?: Syntax,
  ) {}

  static of(name: string, fields: Record<string, Value>): Struct {
    return new Struct(name, new Map(Object.entries(fields)));
  }
}

/** What only a real cluster, or code that is not read, could tell. It is never nil, and carries no error. */
export class Unknown {
  constructor(
    /** How it came about, as in `base64.StdEncoding.EncodeToString(masterSecret.Key)`. */
    readonly origin: string,
    /** Where it is the result of a call. */
    readonly args: Value[] = [],
  ) {}
}

/** What a function with several results returns. */
export class Results {
  constructor(readonly values: Value[]) {}
}

export function originOf(value: Value): string {
  if (value instanceof Unknown) return value.origin;
  return value instanceof Struct ? value.name : typeof value === 'object' && value ? '…' : String(value);
}
