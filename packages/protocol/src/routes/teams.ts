import * as z from 'zod';
import { Team } from '../teams.ts';
import { Month, TeamSummary, TeamTerms, Usage, UsageBy } from '../usage.ts';
import { admins, ofTeam, viewers, type Route } from './route.ts';

export const teamRoutes = {
  listTeams: {
    method: 'GET',
    path: '/api/teams',
    summary: "Each team's share, the cores that it has now, and what it stores",
    callers: viewers,
    params: z.object(ofTeam),
    reply: z.array(TeamSummary),
  },
  changeTeam: {
    method: 'PUT',
    path: '/api/teams/:team',
    summary: "Set a team's share of the grid, or its limit on stored bytes. What is left out stays",
    callers: admins,
    params: z.object({ team: Team }),
    body: z.strictObject(TeamTerms.shape).partial(),
    reply: TeamSummary,
  },
  getUsage: {
    method: 'GET',
    path: '/api/usage',
    summary:
      'The core-hours of a month in UTC that were used, lost to yields and offered. By default this month, by team',
    callers: viewers,
    params: z.object({ month: Month.optional(), by: UsageBy.optional(), ...ofTeam }),
    reply: Usage,
  },
} as const satisfies Record<string, Route>;
