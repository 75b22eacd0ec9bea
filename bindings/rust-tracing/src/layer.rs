//! Keeps a heapprof span beside each span of the registry.

use crate::entered::{enter, leave, outside_spans, program_place, within_budget, Place};
use std::fmt;
use tracing_core::field::{Field, Visit};
use tracing_core::span::{Attributes, Id, Record};
use tracing_core::Subscriber;
use tracing_subscriber::{layer::Context, registry::LookupSpan, Layer};

/// The layer alone, which can take a filter of its own. No span is charged with its allocations,
/// but only [`Uncharged`](crate::Uncharged) can do the same for the registry and other layers.
#[derive(Clone, Copy, Debug, Default)]
pub struct HeapprofLayer;

struct Twin {
    /// `None` for the span of a spawned task, which only carries the context of its spawner.
    span: Option<heapprof::Span>,
    place: Place,
}

impl Visit for Twin {
    fn record_str(&mut self, field: &Field, value: &str) {
        if let Some(span) = &self.span {
            span.tag(field.name(), value);
        }
    }

    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        self.record_str(field, &format!("{value:?}"));
    }
}

fn place_of<S>(id: &Id, spans: &Context<'_, S>) -> Option<Place>
where
    S: Subscriber + for<'a> LookupSpan<'a>,
{
    let span = spans.span(id)?;
    let place = span.extensions().get::<Twin>()?.place;
    Some(place)
}

impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for HeapprofLayer {
    fn on_new_span(&self, attributes: &Attributes<'_>, id: &Id, spans: Context<'_, S>) {
        if !heapprof::active() {
            return;
        }
        outside_spans(|| {
            let span = spans.span(id)?;
            // With `--cfg tokio_unstable`, tokio has a span for each task, and for each timer or lock.
            let name = attributes.metadata().name();
            if name == "runtime.spawn" {
                span.extensions_mut().replace(Twin {
                    span: None,
                    place: program_place(),
                });
            }
            if name == "runtime.spawn" || name.starts_with("runtime.resource") {
                return None;
            }
            // The program's context may be a span that heapprof's own calls began.
            let parent = match attributes.is_contextual() {
                true => Some(program_place()),
                false => span.parent().and_then(|of| place_of(&of.id(), &spans)),
            };
            let parent = within_budget(parent.unwrap_or_default());
            let inside = parent.context.enter();
            let mut twin = Twin {
                span: Some(heapprof::span(name)),
                place: Place {
                    context: heapprof::Context::current(),
                    ..parent
                },
            };
            drop(inside);
            attributes.record(&mut twin);
            span.extensions_mut().replace(twin);
            Some(())
        });
    }

    fn on_record(&self, id: &Id, values: &Record<'_>, spans: Context<'_, S>) {
        outside_spans(|| {
            let span = spans.span(id)?;
            values.record(span.extensions_mut().get_mut::<Twin>()?);
            Some(())
        });
    }

    fn on_enter(&self, id: &Id, spans: Context<'_, S>) {
        outside_spans(|| {
            // tracing makes each thread's state at its first use, which would be inside the span.
            tracing_core::dispatcher::get_default(|_| ());
            place_of(id, &spans).map(|place| enter(id, place))
        });
    }

    fn on_exit(&self, id: &Id, _: Context<'_, S>) {
        outside_spans(|| leave(id));
    }

    fn on_close(&self, id: Id, spans: Context<'_, S>) {
        outside_spans(|| spans.span(&id)?.extensions_mut().remove::<Twin>().map(drop));
    }
}
