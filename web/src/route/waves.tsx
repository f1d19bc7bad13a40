import { ArrowDown, ArrowUp } from 'lucide-react';
import { useState } from 'react';
import { Button, Form } from 'react-bootstrap';
import type { Stage } from '../../../src/api/route.js';
import { changeOf } from '../../../src/fleet/route/words.js';
import { counted } from '../parts/prose.js';
import { State } from '../parts/state.js';
import { PagedTable } from '../parts/table.js';
import { FieldSet } from '../planning/form.js';
import {
  LEFT_OUT,
  type OwnWave,
  STAGE_FIELDS,
  type StageAdjustments,
  WAVE_FIELDS,
  wavesOf,
  withWaves,
} from './adjustments.js';

interface Props {
  title: string;
  stage: Stage;
  own: StageAdjustments | undefined;
  set(next: StageAdjustments): void;
}

type Laid = ReturnType<typeof wavesOf>;

/** One stage's waves, each on a line that unfolds to its settings. */
export function StageWaves({ title, stage, own = {}, set }: Props) {
  const { waves, places, leftOut } = wavesOf(stage, own);
  const setWaves = (next: OwnWave[]) => set({ ...own, waves: next.map(({ name, values }) => ({ name, values })) });
  const [isListed, setListed] = useState(false);
  const add = () => {
    setWaves(withWaves(waves, [{ name: `wave-${waves.length + 1}`, values: {} }]));
    setListed(true);
  };
  return (
    <section className="stage-waves" aria-label={title}>
      <h3>{title}</h3>
      <ol>
        {waves.map((wave, index) => (
          <li key={wave.name} className="stage-wave" aria-label={`Wave ${wave.name}`}>
            <details>
              <summary>
                <Summary wave={wave} />
              </summary>
              <FieldSet
                fields={WAVE_FIELDS}
                values={wave.values}
                change={(changes) => setWaves(waves.with(index, { ...wave, values: { ...wave.values, ...changes } }))}
              />
            </details>
            {([-1, 1] as const).map((by) => (
              <Button
                key={by}
                size="sm"
                variant="plain"
                aria-label={`Move ${wave.name} ${by < 0 ? 'earlier' : 'later'}`}
                disabled={!waves[index + by]}
                onClick={() => setWaves(waves.toSpliced(index, 1).toSpliced(index + by, 0, wave))}
              >
                {by < 0 ? <ArrowUp /> : <ArrowDown />}
              </Button>
            ))}
          </li>
        ))}
      </ol>
      <div className="buttons mb-2">
        <Button size="sm" variant="plain" aria-expanded={isListed} onClick={() => setListed(!isListed)}>
          Move clusters
        </Button>
        <Button size="sm" variant="plain" onClick={add}>
          Add a wave
        </Button>
        {leftOut > 0 && <State is="warn">{leftOut} left out</State>}
      </div>
      {isListed && (
        <Members
          id={stage.name}
          laid={{ waves, places, leftOut }}
          move={(keys, wave) =>
            set({ ...own, moved: { ...own.moved, ...Object.fromEntries(keys.map((key) => [key, wave])) } })
          }
        />
      )}
      <FieldSet
        fields={STAGE_FIELDS}
        values={own.values ?? {}}
        change={(changes) => set({ ...own, values: { ...own.values, ...changes } })}
      />
    </section>
  );
}

function Summary({ wave: { name, members, values } }: { wave: Laid['waves'][number] }) {
  const { canary, requireApproval, concurrency, soak, gatesAfterWave, 'window.open': open } = values;
  const machines = members.reduce((sum, each) => sum + each.machines, 0);
  const facts = [
    members.length > 0 ? counted(members.length, 'cluster') : 'no clusters, so it is dropped',
    machines > 0 && counted(machines, 'Machine'),
    concurrency && `${concurrency} at once`,
    soak && `soak ${soak}`,
    open,
    gatesAfterWave && `gates ${gatesAfterWave}`,
  ];
  return (
    <>
      <strong>{name}</strong> <span className="text-body-secondary">{facts.filter(Boolean).join(' · ')}</span>{' '}
      {canary && <State is="canary" />} {requireApproval && <State is="awaitingApproval">approval</State>}
    </>
  );
}

interface MembersProps {
  id: string;
  laid: Laid;
  move(keys: string[], wave: string): void;
}

function Members({ id, laid: { waves, places }, move }: MembersProps) {
  const [filter, setFilter] = useState('');
  const words = filter.toLowerCase().split(/\s+/);
  const matching = places.filter(({ key }) => words.every((word) => key.toLowerCase().includes(word)));
  const choices = [...waves.map(({ name }) => name), LEFT_OUT].map((name) => (
    <option key={name} value={name}>
      {name || 'Left out'}
    </option>
  ));
  return (
    <div className="mb-3">
      <div className="buttons mb-2">
        <Form.Control
          type="search"
          className="w-auto flex-grow-1"
          aria-label="Filter by name"
          placeholder="Filter by name"
          value={filter}
          onChange={({ target }) => setFilter(target.value)}
        />
        <Form.Select
          className="w-auto"
          aria-label="Move all that match to"
          value="?"
          onChange={({ target }) =>
            move(
              matching.map(({ key }) => key),
              target.value,
            )
          }
        >
          <option value="?" disabled>
            Move these {matching.length} to…
          </option>
          {choices}
        </Form.Select>
      </div>
      <PagedTable
        id={id}
        label={`Clusters of ${id}`}
        pageSize={10}
        rows={matching}
        keyOf={({ key }) => key}
        empty="No cluster matches."
        columns={[
          { name: 'Cluster', cell: ({ key }) => key, order: ({ key }) => key },
          { name: 'Change', cell: ({ member }) => changeOf(member, '→') },
          { name: 'Machines', cell: ({ member }) => member.machines, order: ({ member }) => `${member.machines}` },
          {
            name: 'Wave',
            order: ({ wave }) => wave,
            cell: ({ key, wave }) => (
              <Form.Select
                size="sm"
                aria-label={`Wave of ${key}`}
                value={wave}
                onChange={({ target }) => move([key], target.value)}
              >
                {choices}
              </Form.Select>
            ),
          },
        ]}
      />
    </div>
  );
}
