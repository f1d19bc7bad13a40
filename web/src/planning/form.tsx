import './planning.css';
import { type ReactNode, useEffect, useId, useRef } from 'react';
import { Form } from 'react-bootstrap';
import { grouped } from '../../../src/lib/grouped.js';
import { type Field, type Fields, read, type Values } from './fields.js';

interface Props {
  fields: Fields;
  values: Values;
  change(changes: Values): void;
}

/** The rarer ones are folded away, unless one of them is filled in. */
export function FieldSet({ fields, values, change, children }: Props & { children?: ReactNode }) {
  const { faults } = read(fields, values);
  const byFold = grouped(Object.entries(fields), ([, { fold }]) => fold);
  const inputs = (fold?: string) =>
    byFold
      .get(fold)
      ?.map(([name, field]) => (
        <Input key={name} {...{ name, field, change }} value={values[name] ?? ''} fault={faults[name]} />
      ));
  return (
    <>
      {(children || byFold.has(undefined)) && (
        <div className="fields">
          {children}
          {inputs()}
        </div>
      )}
      {[...byFold].map(
        ([fold, own]) =>
          fold && (
            <Fold key={fold} title={fold} given={own.filter(([name]) => values[name]).length}>
              {inputs(fold)}
            </Fold>
          ),
      )}
    </>
  );
}

function Fold({ title, given, children }: { title: string; given: number; children: ReactNode }) {
  const details = useRef<HTMLDetailsElement>(null);
  // It never closes by itself, which it would under the hands of someone who empties a field.
  useEffect(() => {
    if (given > 0 && details.current) details.current.open = true;
  }, [given]);
  return (
    <details ref={details} className="fold">
      <summary>
        {title}
        {given > 0 && ` (${given} set)`}
      </summary>
      <div className="fields">{children}</div>
    </details>
  );
}

interface InputProps extends Pick<Props, 'change'> {
  name: string;
  field: Field;
  value: string;
  fault?: string;
}

function Input({ name, field: { label, hint, look, choices }, value, fault, change }: InputProps) {
  const id = useId();
  const common = {
    id,
    name,
    isInvalid: Boolean(fault),
    'aria-invalid': Boolean(fault),
    'aria-describedby': `${id}-hint`,
  };
  const onChange = ({ target }: { target: { value: string } }) => change({ [name]: target.value });
  const control = choices ? (
    <Form.Select {...common} value={value} onChange={onChange}>
      {[...new Set(['', ...choices, value])].map((choice) => (
        <option key={choice} value={choice}>
          {choice || 'Default'}
        </option>
      ))}
    </Form.Select>
  ) : (
    <Form.Control
      {...common}
      {...(look === 'yaml' && { as: 'textarea', className: 'font-monospace' })}
      value={value}
      onChange={onChange}
      autoComplete="off"
      spellCheck={false}
    />
  );
  return (
    <div className={look}>
      {look === 'tick' ? (
        <Form.Check
          {...common}
          label={label}
          checked={value === 'yes'}
          onChange={({ target }) => change({ [name]: target.checked ? 'yes' : '' })}
        />
      ) : (
        <>
          <Form.Label htmlFor={id}>{label}</Form.Label>
          {control}
        </>
      )}
      <div id={`${id}-hint`} className={`form-text ${fault ? 'text-danger-emphasis' : ''}`}>
        {fault ?? hint}
      </div>
    </div>
  );
}

/** Unfolds the view's first field of this name, and puts the cursor into it. */
export function showField(name: string | undefined): void {
  const [input] = name ? document.getElementsByName(name) : [];
  for (let fold = input?.closest('details'); fold; fold = fold.parentElement?.closest('details')) fold.open = true;
  input?.focus();
}
