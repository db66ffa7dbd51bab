// Brings the valleys of bursts to weights that a survey can see, and that the data allows.
//
// A survey does not see a valley that is far too light, or not yet there. So a step that gives a
// group of units its covariance can make the group's valley hundreds of nats too heavy. Mean fields
// find such valleys at once, and weigh them to about a nat.
#pragma once

#include "models/inverse_ising/survey.hpp"

namespace widrow::detail::inverse_ising {

/// Adds to `change` what keeps the machine `theta` + `change` from being swallowed by any valley
/// that mean fields find, or that the `survey` of `theta` has been in. Returns whether there was
/// need.
bool curb_bursts(const Triangle& theta, const Survey& survey, const Target& target,
                 Triangle& change);

/// Where the `survey` shows that a group's covariance lacks much, and its valley is too light to
/// give it, adds to `change` what makes it heavy enough. Returns whether there was such a group.
bool raise_bursts(const Triangle& theta, const Survey& survey, const Target& target,
                  Triangle& change);

}  // namespace widrow::detail::inverse_ising
