/** Bars that lie on their sides, each part of which leads to the clusters that it counts. */
import { Bar, BarChart, type BarShapeProps, XAxis, YAxis } from 'recharts';
import { Link } from 'wouter';
import { fillOf, toneOf } from '../parts/state.js';

export interface Line {
  name: string;
  /** Under its name. */
  note: string;
  parts: { label: string; count: number; state: string; href: string }[];
}

const LINE_HEIGHT = 42;
/** A note with a date has about as many. */
const FEWEST_LETTERS = 17;
const LETTER_WIDTH = 7.4;
const MOST_LETTERS = 24;

export default function Bars({ lines }: { lines: Line[] }) {
  const depth = Math.max(...lines.map(({ parts }) => parts.length));
  const letters = Math.min(Math.max(FEWEST_LETTERS, ...lines.map(({ name }) => name.length)), MOST_LETTERS);
  return (
    <BarChart
      responsive
      className="bars"
      height={lines.length * LINE_HEIGHT}
      layout="vertical"
      data={lines}
      margin={{}}
      accessibilityLayer={false}
    >
      <XAxis type="number" domain={[0, 'dataMax']} hide />
      <YAxis
        type="category"
        dataKey="name"
        width={letters * LETTER_WIDTH}
        interval={0}
        axisLine={false}
        tickLine={false}
        tick={({ y, index }) => <Name y={Number(y)} line={lines[index]} />}
      />
      {Array.from({ length: depth }, (_, at) => at).map((at) => (
        <Bar
          key={at}
          stackId="all"
          dataKey={({ parts }: Line) => parts[at]?.count ?? 0}
          isAnimationActive={false}
          shape={(props: BarShapeProps) => <Part {...props} at={at} />}
        />
      ))}
    </BarChart>
  );
}

function Name({ y, line }: { y: number; line: Line | undefined }) {
  const { name = '', note } = line ?? {};
  return (
    <g transform={`translate(0 ${y})`}>
      <title>{name}</title>
      <text y={-2} className="name">
        {name.length > MOST_LETTERS ? `…${name.slice(1 - MOST_LETTERS)}` : name}
      </text>
      <text y={13}>{note}</text>
    </g>
  );
}

function Part({ x, y, width, height, payload, at }: BarShapeProps & { at: number }) {
  const { name, parts }: Line = payload;
  const part = parts[at];
  if (!part) return null;
  const { label, state, href } = part;
  const title = `${name}: ${label}`;
  const fits = parts.length === 1 || label.length * LETTER_WIDTH < width;
  return (
    <Link href={href} aria-label={title}>
      <g transform={`translate(${x} ${y + height / 2})`}>
        <title>{title}</title>
        <rect y={-16} width={width} height={32} fill="transparent" />
        {fits && <text y={-2}>{label}</text>}
        <rect y={4} width={Math.max(width - 3, 3)} height={10} rx={3} fill={fillOf(toneOf(state))} />
      </g>
    </Link>
  );
}
