// What a test does on the dashboard's policy pages.
import type { Page } from 'playwright-core';
import { press } from './browser.ts';
import type { TestGrid } from './grid.ts';

export const policyOf = (grid: TestGrid) => grid.api.call('getPolicy', {});
export const cell = (page: Page, day: number, hour: number) =>
  page.locator(`[data-day="${day}"][data-step="${2 * hour}"]`);

export async function drag(page: Page, from: [number, number], to: [number, number]) {
  await cell(page, ...from).hover();
  await page.mouse.down();
  await cell(page, ...to).hover();
  await page.mouse.up();
}

export async function apply(page: Page) {
  await press(page, 'Apply');
  await page.getByRole('region', { name: 'What if' }).waitFor({ state: 'detached' });
}
