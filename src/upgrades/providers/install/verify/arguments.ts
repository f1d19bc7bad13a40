/** Starting a program with its arguments and `--help` shows whether they parse, and does nothing else. Pure. */
import type { Container } from '../../../../kube/workloads.js';

export type ArgumentsVerdict =
  | { verdict: 'parsed' }
  | { verdict: 'rejected'; complaint: string; flag: string | undefined }
  | { verdict: 'unclear'; why: string };

/** How pflag, cobra and Go's own flag package turn down a command line. */
const COMPLAINT =
  /(unknown (shorthand )?flag: |flag provided but not defined: |bad flag syntax: |flag needs an argument: |invalid (argument|(boolean )?value) \\?".*\\?" for ).*/;
/** The probe has none of the controller's files or secret variables. */
const PROBES_OWN_FAULT = /\$\(\w+\)|no such file|permission denied/i;
const SHELL = /(^|\/)(ba|a|da|z)?sh$/;

/** Whether it has flags, and a `--help` after them would reach their parser. */
export function takesHelp(container: Container): boolean {
  const words = commandLineOf(container);
  return words.some((word) => word.startsWith('-')) && !words.some((word) => SHELL.test(word) || /^-[-c]$/.test(word));
}

export function commandLineOf({ command, args = [] }: Container): string[] {
  return [...(command ?? []), ...args].map(String);
}

/** `output` is the end of the log. Programs built with pflag before v1.0.8 exit with 2 after their help too. */
export function judgeHelp(exitCode: unknown, output = ''): ArgumentsVerdict {
  if (exitCode === 0) return { verdict: 'parsed' };
  const found = COMPLAINT.exec(output)?.[0];
  if (!found && /flag: help requested/.test(output)) return { verdict: 'parsed' };
  if (!found || PROBES_OWN_FAULT.test(found)) {
    const lastLine = found ?? output.trim().split('\n').at(-1);
    return { verdict: 'unclear', why: `it exited with ${exitCode}${lastLine ? ` (${lastLine})` : ''}` };
  }
  // cert-manager logs it as a quoted value, with others after it.
  const isQuoted = output.includes(`err="${found}`);
  const complaint = isQuoted ? found.replace(/(?<!\\)".*/, '').replaceAll('\\"', '"') : found.trim();
  const flag = /(?:" for (?:flag )?"?(?:-\w, )?|: (?:'.' in )?)(-[\w.-]+)/.exec(complaint)?.[1];
  return { verdict: 'rejected', complaint, flag };
}
