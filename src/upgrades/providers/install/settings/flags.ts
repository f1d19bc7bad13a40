const GATES_FLAG = '--feature-gates';
const GATE = 'gate ';

/** A container's arguments by name. Each feature gate is an entry of its own, named `gate NAME`. */
export type Flags = Map<string, string[]>;

export function parseFlags(args: string[] | undefined): Flags {
  const flags: Flags = new Map();
  const add = (name: string, ...words: string[]) => flags.set(name, [...(flags.get(name) ?? []), ...words]);
  const words = (args ?? []).map(String);
  for (let at = 0; at < words.length; at++) {
    const word = words[at] as string;
    const name = word.startsWith('-') ? word.replace(/=.*/s, '').replace(/^-+/, '--') : word;
    const takesNext = word.startsWith('-') && !word.includes('=') && words[at + 1]?.startsWith('-') === false;
    const whole = takesNext ? [word, words[++at] as string] : [word];
    if (name !== GATES_FLAG) {
      add(name, ...whole);
      continue;
    }
    const gates = (whole[1] ?? word.replace(/^[^=]*=?/, '')).split(',').map((gate) => gate.trim());
    for (const gate of gates.filter(Boolean)) flags.set(GATE + gate.split('=')[0], [gate]);
  }
  return flags;
}

export function isGate(name: string): boolean {
  return name.startsWith(GATE);
}

/** The arguments again, with all gates in one flag where the first of them was. */
export function formatFlags(flags: Flags): string[] {
  const gates = [...flags].filter(([name]) => isGate(name));
  const joined = `${GATES_FLAG}=${gates.flatMap(([, words]) => words).join(',')}`;
  return [...flags].flatMap(([name, words]) => (!isGate(name) ? words : name === gates[0]?.[0] ? [joined] : []));
}
