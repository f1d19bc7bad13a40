/** Finds the commands that pawl's texts name, and tries them on the real command line. */
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { CommanderError } from 'commander';
import ts from 'typescript';
import { commandLineOf, option } from '../../src/api/remedies.js';
import { createProgram } from '../../src/cli/program.js';
import { ROOT } from '../support/cli.js';

/** Stands for whatever a template fills in. */
const FILLED = 'VALUE';
const NAMES = createProgram().commands.map((each) => each.name());

export const commandsBelow = (command) => [command, ...command.commands.flatMap(commandsBelow)];

/** What the parser says against a command line. Its values may be placeholders, so those are not judged. */
export function faultOf(line: string): string | undefined {
  const program = createProgram();
  for (const command of commandsBelow(program)) {
    command.configureOutput({ writeOut() {}, writeErr() {} });
    if (command.commands.length === 0) command.action(() => {});
    for (const option of command.options) Object.assign(option, { parseArg: undefined, mandatory: false });
    for (const argument of command.registeredArguments) argument.parseArg = undefined;
  }
  const words = (line.match(/(?:'[^']*'|"[^"]*"|\S)+/g) ?? [])
    .slice(1)
    .filter((word) => !/^(…|\[options\])$/.test(word));
  try {
    program.parse(words, { from: 'user' });
    return undefined;
  } catch (error) {
    if (!(error instanceof CommanderError)) throw error;
    // Prose names a command or a flag without its argument.
    return /\.(help|version|missingArgument|optionMissingArgument)/.test(error.code) ? undefined : error.message;
  }
}

/** Each line of a shell block that runs pawl, up to a comment or a pipe, and each command in code quotes. */
export function commandsInPage(page: string): string[] {
  const text = page.replaceAll('\\\n', ' ');
  const typed = [...text.matchAll(/^```(?:sh|console)\n(.*?)^```/gms)].flatMap(
    ([, block]) => block.match(/(?<=^(\$ )?([A-Z_]+=\S+ )*|: )pawl .+/gm) ?? [],
  );
  const quoted = text.replace(/^```.*?^```/gms, '').match(/(?<=`)pawl [^`]+/g) ?? [];
  return [...typed, ...quoted].map((line) => line.replace(/\s+(#|\||>|&|\\\|).*/s, ''));
}

/** In code quotes, or else up to the end of the clause. */
export function commandsInMessage(message: string): string[] {
  const bare = new RegExp(`(?<!\`)\\bpawl (${NAMES.join('|')})\\b.*?(?=[,;)]|\\.?$|\\. |\`| \\()`, 'gm');
  // Prose, such as "the pawl console", has no colon before it and no argument after it.
  const isCommand = ({ 0: line, index }) => /: $/.test(message.slice(0, index)) || / (--?\w|[A-Z]{3})/.test(line);
  const quoted = message.match(new RegExp(`(?<=\`)pawl (?!${FILLED})[^\`]+`, 'g')) ?? [];
  return [...quoted, ...[...message.matchAll(bare)].filter(isCommand).map(([line]) => line)];
}

/** The flags that a sentence names with no command before them. */
export function looseFlagsIn(message: string): string[] {
  const prose = message.replace(/`[a-z][^`]*`|(: |\brun )(pawl|kubectl|helm|openssl|temporal) .*/g, '');
  return /[A-Za-z]+ [a-z]+/.test(prose) ? (prose.match(/(?<=[ (`]|^)--[a-z][a-z-]*[a-z](?![\w-])/g) ?? []) : [];
}

/** Every text in the program and its pages. */
export function messages(): { file: string; text: string }[] {
  const files = ['src', 'web/src'].flatMap((folder) =>
    readdirSync(join(ROOT, folder), { recursive: true, encoding: 'utf8' }).map((name) => join(folder, name)),
  );
  return files
    .filter((file) => /\.tsx?$/.test(file))
    .flatMap((file) => {
      const source = ts.createSourceFile(file, readFileSync(join(ROOT, file), 'utf8'), ts.ScriptTarget.Latest);
      return textsIn(source).map((text) => ({ file, text }));
    });
}

/** An action as the command line shows it, with a colon before it as in a sentence. */
function textOfAction(node): string | undefined {
  if (ts.isTaggedTemplateExpression(node) && node.tag.text === 'command') return `Run it: ${textOf(node.template)}`;
  if (!ts.isCallExpression(node) || node.expression.text !== 'option') return undefined;
  const [key, , args] = node.arguments;
  const flag = args ? args.elements?.[0]?.text : key.text && commandLineOf(option(key.text));
  return flag && `Ask again with ${flag}`;
}

function textOf(node): string | undefined {
  if (ts.isStringLiteralLike(node) || ts.isJsxText(node)) return node.text;
  if (ts.isTemplateExpression(node))
    return node.head.text + node.templateSpans.map(({ literal }) => FILLED + literal.text).join('');
  return undefined;
}

function textsIn(node): string[] {
  const texts = [textOfAction(node) ?? textOf(node) ?? []].flat();
  if (ts.isTaggedTemplateExpression(node) && node.tag.text === 'command') return texts;
  ts.forEachChild(node, (child) => void texts.push(...textsIn(child)));
  return texts;
}
