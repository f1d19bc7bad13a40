import { type ReactNode, useEffect, useRef } from 'react';

interface Titled {
  title: string;
  /** A line under the title. */
  about?: ReactNode;
  /** Links and buttons, at the title's right. */
  beside?: ReactNode;
  children: ReactNode;
}

export function Page({ title, about, beside, children }: Titled) {
  const heading = useRef<HTMLHeadingElement>(null);
  // No document is loaded, so a keyboard or a screen reader has to be led to the new view.
  useEffect(() => {
    document.title = `${title} · pawl`;
    heading.current?.focus({ preventScroll: true });
  }, [title]);
  return (
    <>
      <div className="heading page-heading">
        <div>
          <h1 tabIndex={-1} ref={heading}>
            {title}
          </h1>
          {about && <div className="text-body-secondary">{about}</div>}
        </div>
        {beside}
      </div>
      {children}
    </>
  );
}

/** A panel. It is never put inside another. */
export function Section({ title, about, beside, children }: Titled) {
  return (
    <section className="panel">
      <div className="heading">
        <div>
          <h2>{title}</h2>
          {about && <div className="small text-body-secondary">{about}</div>}
        </div>
        {beside}
      </div>
      {children}
    </section>
  );
}

/** Those with no value are left out. */
export function Facts({ of }: { of: Record<string, ReactNode> }) {
  return (
    <dl className="facts">
      {Object.entries(of).map(
        ([name, value]) =>
          value && (
            <div key={name}>
              <dt>{name}</dt>
              <dd className="lines">{value}</dd>
            </div>
          ),
      )}
    </dl>
  );
}
