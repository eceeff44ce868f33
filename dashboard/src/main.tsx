import { render } from 'preact';
import { App } from './app.tsx';
import { keepFocus } from './parts/focus.ts';
import { guardPresses } from './parts/presses.ts';
import { tell } from './parts/toast.tsx';
import './styles/base.css';
import './styles/frame.css';
import './styles/parts.css';
import './styles/table.css';
import './styles/pages.css';
import './styles/week.css';

guardPresses(() => tell('That button had only just changed, so that press did nothing.', 'plain'));
keepFocus();
render(<App />, document.getElementById('app')!);
