import { Activity, Boxes, CalendarClock, History, LayoutDashboard, Route, Stamp } from 'lucide-react';
import { Button } from 'react-bootstrap';
import { Link, useLocation } from 'wouter';
import type { Me } from '../../../src/console/api.js';
import { ask } from '../api.js';
import { useSending } from '../sending.js';
import { NotSent } from './loaded.js';

const VIEWS = [
  { name: 'Overview', href: '/', Icon: LayoutDashboard },
  { name: 'Clusters', href: '/clusters', Icon: Boxes },
  { name: 'Route', href: '/route', Icon: Route },
  { name: 'Runs', href: '/runs', Icon: Activity },
  { name: 'Approvals', href: '/approvals', Icon: Stamp },
  { name: 'Schedules', href: '/schedules', Icon: CalendarClock },
  { name: 'History', href: '/history', Icon: History },
];

export function Navigation({ me }: { me: Me | undefined }) {
  const [location] = useLocation();
  const logOut = useSending(
    () => ask('/auth/logout', {}),
    () => window.location.assign('/'),
  );
  return (
    <header className="navigation">
      <span className="brand">
        {/* A ratchet's teeth: it moves one way, a step at a time. */}
        <svg viewBox="0 0 24 24" aria-hidden="true">
          <path d="M2 21l7-6v2l6-8v3l7-9v18z" />
        </svg>
        pawl
      </span>
      <nav aria-label="Views">
        {VIEWS.map(({ name, href, Icon }) => (
          <Link key={name} href={href} aria-current={`${location}/`.startsWith(`${href}/`) ? 'page' : undefined}>
            <Icon /> {name}
          </Link>
        ))}
      </nav>
      <div className="person">
        <NotSent of={logOut} />
        {me && <span>{me.verified ? me.name : `${me.name} (unverified)`}</span>}
        {me?.verified && (
          <Button size="sm" variant="plain" onClick={() => logOut.send(undefined)}>
            Log out
          </Button>
        )}
      </div>
    </header>
  );
}
