import { parser } from '@lezer/go';

/** A node of a Go file's syntax tree, without comments and brackets. `type` is the grammar's name for it. */
export interface Syntax {
  type: string;
  text: string;
  children: Syntax[];
  file: GoFile;
  offset: number;
}

export interface GoFile {
  /** Inside the source tree. */
  path: string;
  text: string;
  /** Import paths, by the name that the file uses for each. */
  imports: Map<string, string>;
}

/** A package's top-level names. A method is `Type.method`. */
export interface Declarations {
  functions: Map<string, Syntax>;
  values: Map<string, Syntax>;
  types: Map<string, Syntax>;
}

const NOISE = new Set(['LineComment', 'BlockComment', '(', ')', '{', '}', '[', ']', ',', '.', ':', ';']);
const OPERATIONS = new Set(['BinaryExp', 'SelectorExpr', 'CallExpr', 'IndexExpr', 'TypeAssertion']);
/** Weakest first. */
const BINARY = ['||', '&&', '== != < <= > >=', '+ - | ^', '* / % << >> & &^'];

export function declarationsOf(files: { path: string; text: string }[]): Declarations {
  const found: Declarations = { functions: new Map(), values: new Map(), types: new Map() };
  for (const { path, text } of files) {
    const file: GoFile = { path, text, imports: new Map() };
    for (const top of parse(file).children) {
      if (top.type === 'FunctionDecl') found.functions.set(childOf(top, 'DefName')?.text ?? '', top);
      if (top.type === 'MethodDecl') found.functions.set(methodName(top), top);
      for (const spec of (childOf(top, 'SpecList') ?? top).children) declare(found, spec);
    }
  }
  return found;
}

function declare(found: Declarations, spec: Syntax): void {
  const names = childrenOf(spec, 'DefName').map(({ text }) => text);
  const last = spec.children.at(-1) as Syntax;
  if (spec.type === 'TypeSpec') found.types.set(names[0] ?? '', last);
  if (spec.type === 'ImportSpec') {
    const path = last.text.slice(1, -1);
    spec.file.imports.set(names[0] ?? path.split('/').at(-1) ?? '', path);
  }
  if (spec.type === 'ConstSpec' || spec.type === 'VarSpec') {
    for (const [index, value] of after(spec, '=').entries()) found.values.set(names[index] ?? '', value);
  }
}

function methodName(method: Syntax): string {
  const receiver = childOf(method, 'Parameters')?.children[0]?.children.at(-1)?.text.replace('*', '');
  return `${receiver}.${childOf(method, 'FieldName')?.text}`;
}

function parse(file: GoFile): Syntax {
  // The grammar ends no statement after these words, so it gets to see ordinary names of the same length.
  const cursor = parser.parse(file.text.replace(/\b(true|false|nil)\b/g, (word) => word.toUpperCase())).cursor();
  const read = (): Syntax => {
    const { name: type, from: offset, to } = cursor;
    const children: Syntax[] = [];
    if (cursor.firstChild()) {
      do if (!NOISE.has(cursor.name)) children.push(read());
      while (cursor.nextSibling());
      cursor.parent();
    }
    return regrouped({ type, text: file.text.slice(offset, to), children, file, offset });
  };
  return read();
}

/** The grammar reads `a == b.c` as `(a == b).c`, which does no harm in an editor. This gives Go's own grouping. */
function regrouped(node: Syntax): Syntax {
  const [inner, ...rest] = node.children;
  if (!inner || strengthOf(inner) >= strengthOf(node) || !OPERATIONS.has(node.type)) return node;
  const operand = inner.children.at(-1) as Syntax;
  const text = node.text.slice(operand.offset - node.offset);
  const tighter = regrouped({ ...node, text, offset: operand.offset, children: [operand, ...rest] });
  return { ...inner, text: node.text, children: [...inner.children.slice(0, -1), tighter] };
}

function strengthOf({ type, children }: Syntax): number {
  if (type === 'UnaryExp') return BINARY.length;
  if (type !== 'BinaryExp') return BINARY.length + 1;
  return BINARY.findIndex((operators) => operators.split(' ').includes(children[1]?.text ?? ''));
}

export function childOf(node: Syntax, type: string): Syntax | undefined {
  return node.children.find((child) => child.type === type);
}

export function childrenOf(node: Syntax | undefined, type: string): Syntax[] {
  return node?.children.filter((child) => child.type === type) ?? [];
}

/** The children that follow a token; none without it. */
export function after({ children }: Syntax, token: string): Syntax[] {
  const at = children.findIndex(({ type }) => type === token);
  return at < 0 ? [] : children.slice(at + 1);
}

/** The names of a function's parameters, with `_` for one that has none. */
export function parametersOf(declaration: Syntax): string[] {
  const list = childrenOf(declaration, 'Parameters')[declaration.type === 'MethodDecl' ? 1 : 0];
  return childrenOf(list, 'Parameter').flatMap((parameter) => {
    const names = childrenOf(parameter, 'DefName').map(({ text }) => text);
    return names.length > 0 ? names : ['_'];
  });
}
