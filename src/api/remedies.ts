/** The way out, as data. The command line shows an action as a command, the console as a button, a fleet as a key of its file. */

export const CONTROLS = ['approve', 'pause', 'resume', 'abort', 'rollback'] as const;
export type Control = (typeof CONTROLS)[number];

export type Action =
  | { action: 'control'; control: Control; run: string }
  /** Ask again with this field of the input. `args` say the same on the command line. */
  | { action: 'option'; key: string; value?: unknown; args: string[] }
  | { action: 'command'; args: string[] };

/** Options that a fleet's `upgrade` lacks: each is the fleet's own to give, or means something for one cluster only. */
export const NOT_SHARED = 'cluster planOnly requireApproval planDigest supersede adopt requestedBy reason signed'.split(
  ' ',
);

/** A sentence in which the actions are still data. */
export type Advice = (string | Action)[];

export type Remedy = string | Action | Advice;

/** A remedy as JSON has it: its text for the command line and, where it holds an action, its parts. */
export interface Advised {
  remedy?: string;
  advice?: Advice;
}

/** advice`Name the image with ${option('image')}, or go back: ${control('rollback', run)}` */
export function advice(words: TemplateStringsArray, ...values: (Remedy | number)[]): Advice {
  const parts = words.flatMap((text, index) => [text, values[index] ?? []].flat());
  return joined(
    parts.map((part) => (typeof part === 'number' ? String(part) : part)),
    '',
  );
}

/** One remedy of several. Empty ones are left out. */
export function joined(remedies: (Remedy | undefined | false)[], between = ' '): Advice {
  const each = remedies.map((remedy) => [remedy || []].flat().filter(Boolean)).filter((parts) => parts.length > 0);
  const all: Advice = [];
  for (const part of each.flatMap((parts, index) => (index > 0 && between ? [between, ...parts] : parts))) {
    const last = all.at(-1);
    if (typeof part === 'string' && typeof last === 'string') all[all.length - 1] = last + part;
    else all.push(part);
  }
  return all;
}

export function control(control: Control, run: string): Action {
  return { action: 'control', control, run };
}

/** Without `args`, the flag is the key in kebab case, and a list is given with commas. */
export function option(key: string, value?: unknown, args?: string[]): Action {
  const flag = `--${key.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`)}`;
  const words = value === undefined || value === true ? [flag] : [flag, String(value)];
  return { action: 'option', key, ...(value !== undefined && { value }), args: args ?? words };
}

/** command`kubectl delete machine ${name}`. A value stays inside one word, and each item of a list is a word. */
export function command(words: TemplateStringsArray, ...values: (string | number | string[])[]): Action {
  const args = [''];
  const append = ([first = '', ...rest]: string[]) => args.push(`${args.pop()}${first}`, ...rest);
  words.forEach((text, index) => {
    append(text.split(' '));
    append([values[index] ?? []].flat().map(String));
  });
  return { action: 'command', args: args.filter(Boolean) };
}

/** A word that a POSIX shell reads back as this text. */
export function shellWord(text: string): string {
  return /^[\w@%+=:,./-]+$/.test(text) ? text : `'${text.replaceAll("'", String.raw`'\''`)}'`;
}

export function commandLineOf(action: Action): string {
  return (action.action === 'control' ? ['pawl', action.control, action.run] : action.args).map(shellWord).join(' ');
}

/** `show` words an action for whoever reads it. */
export function textOf(remedy: Remedy, show: (action: Action) => string = commandLineOf): string {
  return joined([remedy])
    .map((part) => (typeof part === 'string' ? part : show(part)))
    .join('');
}

export function advised(remedy: Remedy): Advised & { remedy: string };
export function advised(remedy: Remedy | undefined): Advised;
export function advised(remedy: Remedy | undefined): Advised {
  if (remedy === undefined) return {};
  const advice = joined([remedy]);
  return { remedy: textOf(advice), ...(advice.some((part) => typeof part !== 'string') && { advice }) };
}

/** The reverse of `advised`, to pass a remedy on or to add to it. */
export function remedyOf({ remedy, advice }: Advised): Remedy | undefined {
  return advice ?? remedy;
}
