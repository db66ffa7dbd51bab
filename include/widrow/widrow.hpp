// Every model of widrow, for C++20.
#pragma once

#include <widrow/associator.hpp>
#include <widrow/boltzmann.hpp>
#include <widrow/coding.hpp>
#include <widrow/files.hpp>
#include <widrow/graded_memories.hpp>
#include <widrow/hopfield.hpp>
#include <widrow/log_partition.hpp>
#include <widrow/mlp.hpp>
#include <widrow/model.hpp>
#include <widrow/perceptron.hpp>
#include <widrow/population.hpp>
#include <widrow/rbf.hpp>
#include <widrow/rbm.hpp>
#include <widrow/recall.hpp>
