import type { Plan } from '../../api/run.js';
import type { Outline } from '../../terminal/plan.js';
import type { ConstellationDetails } from './input.js';

export function constellationOutline({ details }: Plan<ConstellationDetails>): Required<Pick<Outline, 'table'>> {
  const states = { applied: 'applied', alreadyThere: 'already there', refused: 'refused', leftToUpstream: 'left out' };
  const rows = details.parts.map(({ name, state, from = '', to = '' }) => [name, states[state], from, to]);
  return { table: [['PART', 'VERDICT', 'FROM', 'TO'], ...rows] };
}
