/** An option in a remedy is a button. The view around the remedy says what it is about, and so where the button leads. */
import { createContext, type ReactNode, useContext } from 'react';
import type { Place } from '../../../src/api/route.js';
import type { RunView } from '../../../src/api/run.js';

type Run = Pick<RunView, 'run' | 'type' | 'cluster' | 'workload' | 'phase'>;

const About = createContext<{ run?: Run; place?: Place; type?: string; input?: object }>({});

/** The management cluster that the view is about, if it is about one. */
export function useAboutCluster(): string | undefined {
  const { run, place } = useContext(About);
  return place?.cluster ?? (run?.type === 'upgradeFleet' ? undefined : run?.cluster);
}

/** Options in here lead to a plan that is filled in with the run's request. */
export function AboutRun({ run, children }: { run: Run; children: ReactNode }) {
  return <About.Provider value={{ run }}>{children}</About.Provider>;
}

/** Options in here lead to a plan for this cluster. `type` and `input` say what it is to ask for, if not the usual. */
export function AboutCluster({
  children,
  ...about
}: {
  place: Place;
  type?: string;
  input?: object;
  children: ReactNode;
}) {
  return <About.Provider value={about}>{children}</About.Provider>;
}
