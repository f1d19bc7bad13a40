/**
 * Evaluates the part of Go in which data is built: literals, constants, calls, `if` and `switch`. It has no loop, and
 * no access to anything but the declarations that it is given, so a source tree is read and never run.
 */
import { dirname } from 'node:path/posix';
import { lineAt } from '../../../../lib/text/decode.js';
import { after, childOf, childrenOf, type Declarations, parametersOf, type Syntax } from './syntax.js';
import { type Callable, type GoMap, originOf, Results, Struct, Unknown, type Value } from './values.js';

export interface Program {
  /** The module's path, which import paths of its own packages start with. */
  module: string;
  /** By folder. All other packages are unknown. */
  packages: Map<string, Declarations>;
  /** Used in place of what the source declares, by `package.Name` or `package.Type.method`. */
  standIns: Record<string, Value>;
}

export class UnsupportedGo extends Error {
  constructor({ file, offset, text }: Syntax, why = 'pawl cannot evaluate') {
    super(`${file.path}, line ${lineAt(file.text, offset)}: ${why} "${text.split('\n')[0]?.slice(0, 80)}"`);
  }
}

/** Innermost first. */
type Scope = GoMap[];
type Returned = { value: Value } | undefined;

/** Several times what any release needs, and few enough for the stack. */
const MOST_CALLS = 300;
const PREDECLARED = new Map<string, Value>([
  ['true', true],
  ['false', false],
  ['nil', null],
  ['string', (value) => value],
  ['append', (list, ...more) => [...(Array.isArray(list) ? list : []), ...more]],
]);
const ZEROES = new Map<string, Value>([
  ['string', ''],
  ['bool', false],
]);

export class Interpreter {
  private readonly globals = new Map<Syntax, Value>();
  private calls = 0;

  constructor(private readonly program: Program) {}

  /** A package's constant, variable or function; undefined where it has none of that name. */
  member(folder: string, name: string, receiver?: Struct): Value | undefined {
    const { packages, standIns } = this.program;
    const key = `${folder.split('/').at(-1)}.${name}`;
    if (Object.hasOwn(standIns, key)) return standIns[key];
    const declarations = packages.get(folder);
    if (!declarations) return new Unknown(key);
    const declared = declarations.functions.get(name);
    if (declared) return this.callable(declared, receiver);
    const initial = declarations.values.get(name);
    if (!initial) return undefined;
    if (!this.globals.has(initial)) this.globals.set(initial, this.counted(initial).evaluate(initial, []));
    return this.globals.get(initial);
  }

  private counted(node: Syntax): this {
    if (++this.calls > MOST_CALLS) throw new UnsupportedGo(node, 'there is no end to');
    return this;
  }

  private callable(declared: Syntax, receiver: Struct | undefined): Callable {
    return (...args) => {
      const locals: GoMap = new Map(parametersOf(declared).map((name, index) => [name, args[index] ?? null]));
      if (receiver) locals.set(childOf(declared, 'Parameters')?.children[0]?.children[0]?.text ?? '', receiver);
      return this.counted(declared).run(childOf(declared, 'Block')?.children ?? [], [locals])?.value ?? null;
    };
  }

  private run(statements: Syntax[], outer: Scope): Returned {
    const scope = [new Map(), ...outer];
    for (const statement of statements) {
      const returned = this.execute(statement, scope);
      if (returned) return returned;
    }
    return undefined;
  }

  private execute(node: Syntax, scope: Scope): Returned {
    const { children } = node;
    switch (node.type) {
      case 'Block':
        return this.run(children, scope);
      case 'ExprStatement':
        this.evaluate(children[0] as Syntax, scope);
        return undefined;
      case 'ReturnStatement': {
        const values = children.slice(1).map((each) => this.evaluate(each, scope));
        return { value: values.length > 1 ? new Results(values) : (values[0] ?? null) };
      }
      case 'VarDecl':
        for (const spec of childOf(node, 'var') ? children.slice(1) : [node]) this.define(spec, scope);
        return undefined;
      case 'Assignment': {
        const sources = after(node, '=');
        if (sources.length === 0) throw new UnsupportedGo(node);
        const targets = children.slice(0, -sources.length - 1);
        const values = this.spread(sources, targets.length, scope);
        for (const [index, target] of targets.entries()) this.assign(target, values[index] ?? null, scope);
        return undefined;
      }
      case 'IfStatement':
        return this.branch(node, [new Map(), ...scope]);
      case 'SwitchStatement':
        return this.choose(node, scope);
      default:
        throw new UnsupportedGo(node);
    }
  }

  private define(spec: Syntax, scope: Scope): void {
    const names = childrenOf(spec, 'DefName');
    if (names.length === 0) throw new UnsupportedGo(spec);
    const values = this.spread([...after(spec, ':='), ...after(spec, '=')], names.length, scope);
    const zero = values.length === 0 ? (ZEROES.get(spec.children.at(-1)?.text ?? '') ?? null) : null;
    for (const [index, { text }] of names.entries()) scope[0]?.set(text, values[index] ?? zero);
  }

  /** The values for `count` names. One expression gives several as a call does, or as `value, ok`. */
  private spread(sources: Syntax[], count: number, scope: Scope): Value[] {
    const values = sources.map((each) => this.evaluate(each, scope));
    const [only = null] = values;
    if (values.length !== 1 || count === 1) return values;
    if (only instanceof Results) return only.values;
    return sources[0]?.type === 'CallExpr' ? [only] : [only, only !== null];
  }

  private assign(target: Syntax, value: Value, scope: Scope): void {
    if (target.text === '_') return;
    const [base, key] = target.children as [Syntax, Syntax];
    const holder = target.type === 'VariableName' ? scope.find((each) => each.has(target.text)) : undefined;
    const owner = holder ?? (base ? this.evaluate(base, scope) : null);
    if (holder) holder.set(target.text, value);
    else if (owner instanceof Struct && target.type === 'SelectorExpr') owner.fields.set(key.text, value);
    else if (owner instanceof Map && target.type === 'IndexExpr') owner.set(this.keyOf(key, scope), value);
    else throw new UnsupportedGo(target);
  }

  private branch(node: Syntax, scope: Scope): Returned {
    const at = node.children.findIndex(({ type }) => type === 'Block');
    const head = node.children.slice(1, at);
    if (head.length > 1) this.execute(head[0] as Syntax, scope);
    const taken = this.holds(head.at(-1) as Syntax, scope) ? node.children[at] : after(node, 'else')[0];
    return taken && this.execute(taken, scope);
  }

  private choose(node: Syntax, scope: Scope): Returned {
    const [, subject, block] = node.children;
    const wanted = subject && block?.type === 'SwitchBlock' ? this.evaluate(subject, scope) : undefined;
    if (wanted === undefined || wanted instanceof Unknown || !block) throw new UnsupportedGo(node);
    const cases = childrenOf(block, 'Case');
    const chosen =
      cases.find((each) => after(each, 'case').some((label) => this.evaluate(label, scope) === wanted)) ??
      cases.find((each) => childOf(each, 'default'));
    const rest = chosen ? block.children.slice(block.children.indexOf(chosen) + 1) : [];
    const end = rest.findIndex(({ type }) => type === 'Case');
    return this.run(end < 0 ? rest : rest.slice(0, end), scope);
  }

  private holds(node: Syntax, scope: Scope): boolean {
    const value = this.evaluate(node, scope);
    if (typeof value !== 'boolean') throw new UnsupportedGo(node, 'only a cluster could decide');
    return value;
  }

  private keyOf(node: Syntax, scope: Scope): string {
    const key = this.evaluate(node, scope);
    if (typeof key !== 'string') throw new UnsupportedGo(node);
    return key;
  }

  private evaluate(node: Syntax, scope: Scope): Value {
    const [first, second] = node.children as [Syntax, Syntax];
    switch (node.type) {
      case 'String':
        return stringOf(node);
      case 'Number':
        if (!/^(0|[1-9]\d*)$/.test(node.text)) throw new UnsupportedGo(node);
        return Number(node.text);
      case 'VariableName':
        return this.lookUp(node, scope);
      case 'ParenthesizedExpr':
      case 'TypeAssertion':
        return this.evaluate(first, scope);
      case 'UnaryExp':
        if (first.type === 'DerefOp') return this.evaluate(second, scope);
        if (first.text === '!') return !this.holds(second, scope);
        throw new UnsupportedGo(node);
      case 'BinaryExp':
        return this.operate(node, scope);
      case 'SelectorExpr':
        return this.select(node, scope);
      case 'IndexExpr': {
        const map = this.evaluate(first, scope);
        if (map instanceof Map) return map.get(this.keyOf(second, scope)) ?? null;
        throw new UnsupportedGo(node);
      }
      case 'CallExpr': {
        const callee = this.evaluate(first, scope);
        const args = second.children.map((each) => this.evaluate(each, scope));
        if (typeof callee === 'function') return callee(...args);
        if (callee instanceof Unknown) return new Unknown(`${callee.origin}(${args.map(originOf).join(', ')})`, args);
        throw new UnsupportedGo(node);
      }
      case 'TypedLiteral':
        return this.build(first, second, scope);
      default:
        throw new UnsupportedGo(node);
    }
  }

  private lookUp(node: Syntax, scope: Scope): Value {
    const holder = scope.find((each) => each.has(node.text)) ?? PREDECLARED;
    const value = holder.has(node.text) ? holder.get(node.text) : this.member(dirname(node.file.path), node.text);
    if (value === undefined) throw new UnsupportedGo(node);
    return value;
  }

  private folderOf({ file, text }: Syntax): string | undefined {
    return file.imports.get(text)?.replace(`${this.program.module}/`, '');
  }

  private select(node: Syntax, scope: Scope): Value {
    const [base, { text: name }] = node.children as [Syntax, Syntax];
    const folder = scope.some((each) => each.has(base.text)) ? undefined : this.folderOf(base);
    const value = folder ? this.member(folder, name) : this.fieldOf(this.evaluate(base, scope), name);
    if (value === undefined) throw new UnsupportedGo(node);
    return value;
  }

  /** A field, or a method that is bound to its receiver. */
  fieldOf(owner: Value, name: string): Value | undefined {
    if (owner instanceof Unknown) return new Unknown(`${owner.origin}.${name}`);
    if (!(owner instanceof Struct)) return undefined;
    if (owner.fields.has(name)) return owner.fields.get(name);
    if (!owner.declared) return new Unknown(`${owner.name}.${name}`);
    return this.member(dirname(owner.declared.file.path), `${owner.name}.${name}`, owner);
  }

  private operate(node: Syntax, scope: Scope): Value {
    const [left, { text: operator }, right] = node.children as [Syntax, Syntax, Syntax];
    if (operator === '&&') return this.holds(left, scope) && this.holds(right, scope);
    if (operator === '||') return this.holds(left, scope) || this.holds(right, scope);
    const [a, b] = [this.evaluate(left, scope), this.evaluate(right, scope)];
    if (a !== null && b !== null && (a instanceof Unknown || b instanceof Unknown)) {
      return new Unknown(`${originOf(a)} ${operator} ${originOf(b)}`);
    }
    if (operator === '==' || operator === '!=') return (a === b) === (operator === '==');
    if (operator === '+' && typeof a === 'string' && typeof b === 'string') return a + b;
    throw new UnsupportedGo(node);
  }

  private build(type: Syntax, literal: Syntax, scope: Scope): Value {
    const { name, shape } = this.resolve(type);
    const elements = childrenOf(literal, 'Element');
    const keyNode = (element: Syntax) => {
      const key = childOf(element, 'Key')?.children[0];
      if (!key) throw new UnsupportedGo(element);
      return key;
    };
    const item = (element: Syntax) => {
      const node = element.children.at(-1) as Syntax;
      const inner = shape?.children.at(-1);
      return node.type === 'LiteralValue' && inner ? this.build(inner, node, scope) : this.evaluate(node, scope);
    };
    if (elements.length < literal.children.length) throw new UnsupportedGo(literal);
    if (shape?.type === 'SliceType') return elements.map(item);
    if (shape?.type === 'MapType')
      return new Map(elements.map((each) => [this.keyOf(keyNode(each), scope), item(each)]));

    const fields: GoMap = new Map();
    for (const field of childrenOf(shape?.children.at(-1), 'FieldDecl')) {
      const zero = ZEROES.get(childOf(field, 'TypeName')?.text ?? '') ?? null;
      for (const { text } of childrenOf(field, 'FieldName')) fields.set(text, zero);
    }
    for (const element of elements) fields.set(keyNode(element).text, item(element));
    return new Struct(name, fields, shape);
  }

  /** What a type is made of; no shape where its package is not read. */
  private resolve(type: Syntax, name = ''): { name: string; shape?: Syntax } {
    const last = type.children.at(-1) ?? type;
    if (type.type === 'PointerType') return this.resolve(last);
    if (type.type !== 'TypeName' && type.type !== 'QualifiedType') return { name, shape: type };
    const folder = type.type === 'TypeName' ? dirname(type.file.path) : this.folderOf(type.children[0] as Syntax);
    const declared = this.program.packages.get(folder ?? '')?.types.get(last.text);
    if (!declared) return { name: last.text };
    return declared.type.endsWith('Name') ? this.counted(type).resolve(declared) : this.resolve(declared, last.text);
  }
}

function stringOf(node: Syntax): string {
  if (node.text.startsWith('`')) return node.text.slice(1, -1);
  try {
    return JSON.parse(node.text) as string;
  } catch {
    throw new UnsupportedGo(node);
  }
}
